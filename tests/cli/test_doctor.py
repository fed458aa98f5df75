"""`guesswhat doctor`. How near its estimates come is measured by `benchmarks.rehearsal`."""

import json
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from guesswhat.cli import main as guesswhat
from guesswhat.cli import probes as data_probes
from guesswhat.cli import probes as measuring
from guesswhat.cli import probes as training_probes
from guesswhat.cli.doctor import Findings, as_json, as_text, shortages
from guesswhat.cli.probes import Cost, Setup
from guesswhat.config.params import load_params
from guesswhat.config.presets import apply_preset
from guesswhat.jobs.memory import CONTEXT
from tests.support.files import fingerprint
from tests.support.imports import ROOT
from tests.support.project import BEFORE_RL, METHODS, ONE_METHOD, Project, set_params
from tests.support.simulated_gpu import CUDA, simulated_gpu

DOCTOR = ("python", "-c", "from guesswhat.cli import main; main()", "doctor")
GB = 10**9
FOUND = Findings(
    "cpu",
    "cpu (an abacus)",
    memory=4 * GB,
    disk=31 * GB,
    to_fetch=20 * GB,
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


def test_too_little_memory_or_disk_is_a_problem():
    assert shortages(FOUND, Path("not/yet/there")) == []
    assert shortages(replace(FOUND, memory=2 * GB, disk=27 * GB), Path("not/yet/there")) == [
        "qgen: memory: the run needs 3.00 GB, and 2.00 GB is free",
        "disk: the run needs 30.50 GB, and 27.00 GB is free",
    ]


def test_a_card_that_is_too_small_is_a_problem_and_the_runs_that_fit_are_told():
    found = replace(FOUND, device="cuda", run_bytes=4 * GB, costs={"rl@single-0": Cost(1, gpu_memory=4 * GB)})
    assert shortages(replace(found, gpu_memory=3 * GB), Path()) == [
        "rl@single-0: GPU memory: the run needs 4.00 GB, and 3.00 GB is free"
    ]
    assert "needs about 4.00 GB, so this card takes 2 at once" in as_text(replace(found, gpu_memory=12 * GB))


def test_the_pace_leaves_the_warm_up_out(monkeypatch):
    now, costs = [0.0], iter([50, 1, 1, 1])
    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    monkeypatch.setattr(measuring, "SECONDS", 2.5)
    assert measuring.pace(lambda: now.insert(0, now[0] + next(costs))) == 1


def test_outside_a_project_it_says_where_to_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The runner puts this variable back, which the doctor sets. Later tests must be able to download.
    result = CliRunner().invoke(guesswhat, ["doctor"], env={"HF_HUB_OFFLINE": None})
    assert (result.exit_code, "in the project's folder" in result.output) == (1, True)


@pytest.mark.slow
def test_it_estimates_every_stage_and_changes_nothing(project):
    project.replace("guesswhat/cli/probes.py", "SECONDS = 1.5", "SECONDS = 0")  # one call of each
    project.commit()
    before = fingerprint(project.folder / "data")
    found = json.loads(project.run(*DOCTOR, "--json"))
    stages = (
        BEFORE_RL - {"check", "inputs", "objects", "detect"} | {f"rl@{m}-0" for m in METHODS} | {"evaluate"}
    )
    assert (found["ok"], found["invented_games"], found["download_bytes"]) == (True, False, 0)
    assert set(found["estimated_seconds"]) == set(found["estimated_memory_bytes"]) == stages
    seconds, epoch = found["estimated_seconds"]["guesser@0"], found["estimated_epoch_seconds"]["guesser@0"]
    assert seconds == pytest.approx(10 * epoch, abs=0.06)
    assert found["gpu_bytes_a_run"] > CONTEXT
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
def test_the_probes_keep_to_the_device(tmp_path, monkeypatch):
    params = Path(shutil.copy(ROOT / "params.yaml", tmp_path))
    apply_preset("smoke", params)
    set_params(
        params, {"data.scenes": 20, "game.max_questions": 2, "rl.cuda_graph": False, "rl.threads": None}
    )
    setup = Setup.of(load_params(params), tmp_path)
    for probe in (data_probes.probe_download, data_probes.probe_prepare, data_probes.probe_features):
        probe(setup)
    monkeypatch.setattr(measuring, "SECONDS", 0)
    monkeypatch.setattr(training_probes, "pick_device", lambda name: CUDA)
    with simulated_gpu():
        costs = [training_probes.probe_pretraining(setup, stage) for stage in ("oracle", "belief", "qgen")]
        costs += [training_probes.probe_rl(setup, "plus"), training_probes.probe_evaluate(setup)]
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
def test_before_the_download_it_times_invented_games_and_asks_no_host(tmp_path):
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
