"""A result of other settings, code or inputs is refused by what loads it, and replaced by the next run."""

import json
import shutil

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

import guesswhat
from guesswhat.play.project import TrainedProject
from tests.support.project import ONE_METHOD, Project, jobs_in, runs_of

pytestmark = pytest.mark.slow

READING = """
from pathlib import Path

from guesswhat.tempering import Single
from helper import EXTRA

class Reading(Single):
    def __init__(self, file: str):
        super().__init__(float(Path("plugins/tau.txt").read_text()) + EXTRA + float(Path(file).read_text()))
"""


SIZED = """
from guesswhat.tempering import Single

class Sized(Single):
    def __init__(self, size: float):
        super().__init__(size)
"""


def test_the_metrics_never_come_from_stale_gathered_scores(project):
    metrics = project.json("reports/metrics.json")
    scores = project.json("data/evaluation/scores.json")
    for run in scores["runs"]:
        run["success"] = 99.0
    (project.folder / "data/evaluation/scores.json").write_text(json.dumps(scores))
    project.run("python", "-m", "stages.report")
    assert project.json("reports/metrics.json") == metrics


@pytest.mark.parametrize(
    "load",
    [
        lambda folder: guesswhat.load_agent(folder / "data/runs/single/0"),
        lambda folder: guesswhat.load_agent(folder / "data/models"),
        lambda folder: guesswhat.score(folder, games=1),
        guesswhat.make_env,
        guesswhat.load_results,
        lambda folder: TrainedProject(folder, folder / "played.jsonl"),
    ],
    ids=["a run", "a supervised agent", "score", "make_env", "load_results", "play"],
)
def test_every_way_to_load_refuses_results_of_other_settings_but_the_exported_agent_stands_alone(
    project, load
):
    project.set({"oracle.lr": 0.5})
    with pytest.raises(guesswhat.GuessWhatError, match=r"differs in \S*oracle\.lr"):
        load(project.folder)
    assert guesswhat.load_agent(project.folder / "data/agent").card["method"] == "reinforce"


def test_a_summary_of_a_copied_report_refuses_other_settings_but_takes_other_labels(warm, tmp_path):
    shutil.copytree(warm.folder / "reports", tmp_path / "reports")
    shutil.copy(warm.folder / "params.yaml", tmp_path)
    study = Project(tmp_path)
    study.set({"report.labels": {"plus": "Ours"}, "data.label": "Shapes"})
    study.run("guesswhat", "summarize", ".")
    summary = (tmp_path / "reports/summary.md").read_text()
    assert "Ours" in summary
    study.set({"methods.dynamic.tau_max": 3})
    assert "rl@dynamic-0.method.tau_max" in study.run("guesswhat", "summarize", ".", fails=True)
    assert (tmp_path / "reports/summary.md").read_text() == summary


@pytest.mark.full
def test_an_edit_of_the_loss_is_neither_kept_by_update_nor_loaded_and_undoing_it_trains_nothing(project):
    before = project.weights("runs/single/0")
    shipped = ".backward()"
    flipped = ".neg().backward()"
    for old, new in ((shipped, flipped), (flipped, shipped)):
        project.replace("guesswhat/training/policy_gradient.py", old, new)
        project.commit()
        project.run("guesswhat", "update")
        with pytest.raises(guesswhat.GuessWhatError, match=r"differs in .*policy_gradient\.py"):
            guesswhat.load_agent(project.folder / "data/runs/single/0")
        ran = project.jobs_run_by("repro", "rl@single")
        is_flipped = new == flipped
        assert ran == (runs_of("single") if is_flipped else set())
        assert (project.weights("runs/single/0") != before) == is_flipped


@pytest.mark.full
def test_a_run_that_dvc_was_told_to_record_under_other_settings_is_replaced(project):
    project.set({"methods.single.tau": 1.0})
    project.run("dvc", "repro", "inputs")
    project.run("dvc", "commit", "--force")
    with pytest.raises(guesswhat.GuessWhatError, match=r"differs in method\.tau"):
        guesswhat.load_agent(project.folder / "data/runs/single/0")
    assert project.finished_by() == {"score@single-0"}  # the run is now REINFORCE's, under another name
    assert project.weights("runs/single/0") == project.weights("runs/reinforce/0")
    assert project.runs()[1]["success"] == project.runs()[2]["success"]


@pytest.mark.full
def test_after_an_experiment_on_one_method_no_other_run_meets_the_new_features(tmp_path):
    torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "weights.pth")
    seeing = {"features.backbone": "test_resnet", "features.weights": str(tmp_path / "weights.pth")}
    methods = {name: {"schedule": "single", "tau": tau} for name, tau in (("reinforce", 1), ("single", 1.5))}
    project = Project.create(tmp_path / "project", seeing | {"methods": methods, "data.scenes": 60})
    project.run("guesswhat", "run")
    project.commit()
    project.run("dvc", "exp", "run", "-S", "features.normalize=false", "agent")
    with pytest.raises(guesswhat.GuessWhatError, match=r"runs/single/0: .* differs in features, qgen@0"):
        guesswhat.load_agent(project.folder / "data/runs/single/0")
    assert set(TrainedProject(project.folder, tmp_path / "played.jsonl").seeds) == {"supervised", "reinforce"}


@pytest.mark.full
def test_the_agent_is_exported_with_the_network_that_it_trained_on_whatever_the_hub_holds_later(tmp_path):
    name = "mobilenetv3_small_100.lamb_in1k"
    seeing = {"features.backbone": name, "data.scenes": 40}
    project = Project.create(tmp_path / "project", ONE_METHOD | seeing)
    project.environment["HF_HUB_CACHE"] = str(tmp_path / "hub")
    project.run("dvc", "repro", "features")
    [cached] = tmp_path.glob("hub/*/snapshots/*/model.safetensors")
    trained_on = {key: value.clone() for key, value in load_file(cached).items()}
    save_file({key: value * 2 for key, value in trained_on.items()}, cached.resolve())
    project.environment["HF_HUB_OFFLINE"] = "1"
    project.run("dvc", "repro", "agent")
    exported = load_file(project.folder / "data/agent/backbone.safetensors")
    assert exported["conv_stem.weight"].equal(trained_on["conv_stem.weight"])


@pytest.mark.full
def test_a_plug_ins_prompt_and_a_module_beside_the_project_reach_dvc(project):
    (project.folder / "plugins/reading.py").write_text(READING)
    files = {"plugins/tau.txt": "0.5", "helper.py": "EXTRA = 0.25", "../more.txt": "0.25"}
    project.set({"methods.mine": {"schedule": "plugins.reading:Reading", "file": "../more.txt"}})
    for edited, twin in ((None, "reinforce"), *((name, "single") for name in files)):
        for name, text in files.items():
            more = text.replace("0.5", "1.0").replace("0.25", "0.75")
            (project.folder / name).write_text(more if name == edited else text)
        project.run("dvc", "repro", "rl@mine")
        assert "rl@mine-0" in jobs_in(project.log)
        assert project.weights("runs/mine/0") == project.weights(f"runs/{twin}/0")


@pytest.mark.full
def test_an_argument_named_size_reaches_the_run_cache(project):
    (project.folder / "plugins/sized.py").write_text(SIZED)
    for size, twin in ((1.0, "reinforce"), (1.5, "single")):
        project.set({"methods.sized": {"schedule": "plugins.sized:Sized", "size": size}})
        project.run("dvc", "repro", "rl@sized")
        assert project.weights("runs/sized/0") == project.weights(f"runs/{twin}/0")


@pytest.mark.full
def test_a_forced_run_replaces_the_old_one_for_good_even_if_the_command_is_interrupted(project):
    """The plug-in reads what no key covers, as a newer package or a server would change a run."""
    (project.folder / "plugins/hidden.py").write_text(SIZED.replace("(size)", "(float(os.environ['TAU']))"))
    project.append("plugins/hidden.py", "import os\n")
    entry = {"schedule": "plugins.hidden:Sized", "size": 1}
    project.set({"methods.mine": entry, "methods.twin": dict(entry)})
    project.environment["TAU"] = "1.0"
    project.run("dvc", "repro")
    project.environment["TAU"] = "1.5"
    project.kill_at("epoch 1 of 3", "guesswhat", "run", "--force", "rl@mine-0")
    project.run("dvc", "repro")
    success = {run["method"]: run["success"] for run in project.runs()}
    for name in ("mine", "twin"):
        assert project.weights(f"runs/{name}/0") == project.weights("runs/single/0")
        assert success[name] == success["single"]
    assert project.stale() == set()
