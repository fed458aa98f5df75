"""`guesswhat doctor`. No test here checks how near its estimates of time come."""

import json
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from guesswhat.cli import main as guesswhat
from guesswhat.cli import probes
from guesswhat.cli.doctor import Findings, as_json, as_text, bytes_to_download, shortages
from guesswhat.cli.probe_inputs import ProbeInputs
from guesswhat.cli.probes import Cost
from guesswhat.config.params import load_params
from guesswhat.config.presets import apply_preset
from guesswhat.jobs.memory import CUDA_CONTEXT_BYTES
from tests.support.files import fingerprint
from tests.support.imports import ROOT
from tests.support.project import BEFORE_RL, METHODS, ONE_METHOD, Project, set_params
from tests.support.simulated_gpu import CUDA, simulated_gpu

DOCTOR = ("python", "-c", "from guesswhat.cli import main; main()", "doctor")
GB = 10**9
FOUND = Findings(
    "cpu",
    "cpu (an abacus)",
    free_memory=4 * GB,
    free_disk=31 * GB,
    download_bytes=20 * GB,
    costs={
        "qgen": Cost(90_000, 3_000, memory=3 * GB, disk=GB, checkpoints=5 * GB),
        "report": Cost(30, memory=GB, disk=GB // 2, checkpoints=GB),
    },
)


def test_the_totals_count_the_cache_the_store_the_running_jobs_checkpoints_and_the_downloads(monkeypatch):
    total = as_json(FOUND)["total"]
    assert (total["seconds"], total["memory_bytes"], total["disk_bytes"]) == (90_030, 3 * GB, 30.5 * GB)
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    runs = {f"rl@single-{seed}": Cost(1, checkpoints=GB) for seed in range(40)}
    assert replace(FOUND, costs=runs).disk_in_project == 8 * GB
    lines = [" ".join(line.split()) for line in as_text(FOUND).splitlines()]
    assert {"qgen 25.0 h 50 min 3.00 GB 1.00 GB", "the whole run 25.0 h 3.00 GB 30.50 GB"} < set(lines)
    assert "too long for a CPU" in as_text(FOUND)
    assert "rough" in as_text(FOUND)


def test_too_little_memory_or_disk_is_a_problem():
    assert shortages(FOUND, Path("not/yet/there")) == []
    assert shortages(replace(FOUND, free_memory=2 * GB, free_disk=27 * GB), Path("not/yet/there")) == [
        "qgen: memory: the run needs 3.00 GB, and 2.00 GB is free",
        "disk: the run needs 30.50 GB, and 27.00 GB is free",
    ]


def test_a_card_that_is_too_small_is_a_problem_and_the_runs_that_fit_are_told():
    found = replace(
        FOUND, device="cuda", gpu_bytes_a_run=4 * GB, costs={"rl@single-0": Cost(1, gpu_memory=4 * GB)}
    )
    assert shortages(replace(found, free_gpu_memory=3 * GB), Path()) == [
        "rl@single-0: GPU memory: the run needs 4.00 GB, and 3.00 GB is free"
    ]
    assert "needs about 4.00 GB, so this card takes 2 at once" in as_text(
        replace(found, free_gpu_memory=12 * GB)
    )


def test_the_time_of_a_call_leaves_the_warm_up_out(monkeypatch):
    now, costs = [0.0], iter([50, 1, 1, 1])
    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    monkeypatch.setattr(probes, "SECONDS", 2.5)
    assert probes.seconds_per_call(lambda: now.insert(0, now[0] + next(costs))) == 1


def test_quick_work_is_not_repeated_until_the_time_is_up(monkeypatch):
    monkeypatch.setattr(probes, "SECONDS", 60)
    calls = []
    probes.seconds_per_call(lambda: calls.append(None), warm_up=2)
    assert len(calls) == 2 + probes.MOST_CALLS


@pytest.fixture
def inputs_of(tmp_path, monkeypatch):
    """Return a function that gives the probes' inputs for a preset, in a project where nothing has run."""
    monkeypatch.chdir(tmp_path)

    def inputs(preset, changes):
        params = Path(shutil.copy(ROOT / "params.yaml", tmp_path))
        apply_preset(preset, params)
        set_params(params, changes)
        return ProbeInputs.of(load_params(params))

    return inputs


def test_random_games_have_the_configured_sizes(inputs_of):
    scripted = inputs_of("smoke", {"data.scenes": 100, "data.games_per_picture": 3})
    games = scripted.games("train")
    assert (scripted.is_prepared, len(games), len(games.one_row_per_picture())) == (False, 210, 70)
    assert games.objects.present[range(210), games.targets].all()
    recorded = inputs_of("released", {"data.max_games": 1000})
    assert (len(recorded.games("valid")), recorded.model_sizes.words) == (150, 4900)


def test_fine_tuning_is_estimated_from_pretraining_and_the_number_of_dialogues(inputs_of):
    entry = {"schedule": "single", "tau": 1.0, "start_from": "planner"}
    changes = {
        "data.scenes": 100,
        "data.games_per_picture": 3,
        "questioners": {"planner": {"ask": "planner"}},
        "methods.all": entry,
        "methods.half": entry | {"fine_tune": {"games": 105, "epochs": 2, "recorded": 0.0}},
    }
    inputs = inputs_of("smoke", changes)
    pretraining = Cost(1000, epoch_seconds=10)
    assert probes.fine_tuning_cost(inputs, "all", pretraining).seconds == pytest.approx(4 * 11)
    assert probes.fine_tuning_cost(inputs, "half", pretraining).seconds == pytest.approx(2 * 5)


def test_what_is_already_downloaded_does_not_count(inputs_of):
    inputs = inputs_of("released", {})
    download = inputs.params.download
    photos = download.train2014.bytes + download.val2014.bytes
    assert photos < bytes_to_download(inputs) < photos + GB
    folder = Path(download.folder)
    folder.mkdir(parents=True)
    for split in ("train", "valid", "test"):
        (folder / f"guesswhat.{split}.jsonl.gz").touch()
    (folder / "val2014.zip.part").write_bytes(bytes(1000))
    assert bytes_to_download(inputs) == photos - 1000
    assert bytes_to_download(inputs_of("released", {"features.backbone": "none"})) == 0


@pytest.mark.slow
def test_games_that_were_prepared_with_other_settings_are_not_timed(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    assert ProbeInputs.of(load_params()).is_prepared
    project.set({"data.scenes": 5000})
    inputs = ProbeInputs.of(load_params())
    assert (inputs.is_prepared, inputs.pictures) == (False, 5000)


def test_outside_a_project_it_says_where_to_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The runner puts this variable back, which the doctor sets. Later tests must be able to download.
    result = CliRunner().invoke(guesswhat, ["doctor"], env={"HF_HUB_OFFLINE": None})
    assert (result.exit_code, "in the project's folder" in result.output) == (1, True)


@pytest.mark.slow
def test_it_estimates_every_long_job_and_changes_nothing(project):
    project.replace("guesswhat/cli/probes.py", "SECONDS = 1.5", "SECONDS = 0")  # one call of each
    project.commit()
    before = fingerprint(project.folder / "data")
    found = json.loads(project.run(*DOCTOR, "--json"))
    short_or_off = {"check", "inputs", "download", "prepare", "objects", "detect"}
    stages = BEFORE_RL - short_or_off | {f"rl@{method}-0" for method in METHODS} | {"evaluate"}
    assert (found["ok"], found["invented_games"], found["download_bytes"]) == (True, False, 0)
    assert set(found["estimated_seconds"]) == set(found["estimated_memory_bytes"]) == stages
    seconds, epoch = found["estimated_seconds"]["guesser@0"], found["estimated_epoch_seconds"]["guesser@0"]
    assert seconds == pytest.approx(10 * epoch, abs=0.06)
    assert found["gpu_bytes_a_run"] > CUDA_CONTEXT_BYTES
    written = (project.folder / "data/models/0/qgen/qgen.safetensors").stat().st_size
    assert found["estimated_disk_bytes"]["qgen@0"] == pytest.approx(written, rel=0.1)
    assert (fingerprint(project.folder / "data"), project.run("git", "status", "--porcelain")) == (before, "")


@pytest.mark.slow
@pytest.mark.parametrize(("key", "value"), [("device", "cuda:99"), ("rl.epochs", 0)])
def test_a_problem_is_told_as_json_too(project, key, value):
    project.set({key: value})
    found, _ = json.JSONDecoder().raw_decode(project.run(*DOCTOR, "--json", fails=True))
    assert (found["ok"], found["estimated_seconds"]) == (False, {})
    assert f"{key}: {value}" in found["problems"][0]


@pytest.mark.slow
def test_the_probes_keep_to_the_device(inputs_of, monkeypatch):
    changes = {"data.scenes": 20, "game.max_questions": 2, "rl.cuda_graph": False, "rl.threads": None}
    inputs = replace(inputs_of("smoke", changes), feature_size=4)
    monkeypatch.setattr(probes, "SECONDS", 0)
    monkeypatch.setattr(probes, "pick_device", lambda name: CUDA)
    with simulated_gpu():
        costs = [probes.probe_pretraining(inputs, kind) for kind in ("oracle", "belief", "qgen")]
        costs += [probes.probe_rl(inputs, "plus"), probes.probe_scoring(inputs, image_network_bytes=0)]
    assert all(cost.seconds > 0 and cost.disk > 0 for cost in costs)


@pytest.mark.full
def test_the_stages_that_look_are_estimated_once_they_are_switched_on(tmp_path):
    looking = {"features.backbone": "test_resnet", "features.objects": True}
    planner = {"questioners": {"planner": {"ask": "planner", "detections": True}}}
    project = Project.create(tmp_path / "project", ONE_METHOD | looking | planner)
    found = json.loads(project.run(*DOCTOR, "--json"))
    disk = found["estimated_disk_bytes"]
    assert 3 * disk["features"] < disk["objects"] < 20 * disk["features"]  # so many objects a scene has
    assert found["estimated_seconds"]["detect"] > 0


@pytest.mark.full
def test_before_the_download_it_times_random_games_and_asks_no_host(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as host:
        url = f"http://127.0.0.1:{host.getsockname()[1]}"
        changes = {"data.source": "guesswhat", "data.max_games": 1000, "features.backbone": "vgg16"}
        changes |= {"download.games_url": url, "download.photos_url": url, "qgen.decoder": "bidirectional"}
        project = Project.create(tmp_path, ONE_METHOD | changes)
        project.environment |= {"HF_ENDPOINT": url, "https_proxy": url}
        found = json.loads(project.run(*DOCTOR, "--json"))
        host.setblocking(False)
        with pytest.raises(BlockingIOError):
            host.accept()
    assert (found["ok"], found["invented_games"]) == (True, True)
    assert found["download_bytes"] > 400 * 100_000  # a photo for every 2.3 games
    assert found["estimated_disk_bytes"]["evaluate"] > 550e6  # it holds VGG-16
    assert not (tmp_path / "data").exists()
