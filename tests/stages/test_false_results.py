"""Each way in which a result could be recorded under settings that did not produce it."""

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

import guesswhat
from guesswhat.config.params import load_params
from guesswhat.config.yamlfile import read_yaml
from guesswhat.jobs.attempt import work_on
from guesswhat.jobs.survey import Survey
from guesswhat.models.saving import read_settings
from guesswhat.play.project import TrainedProject
from guesswhat.storage.keys.job import Job
from tests.support.pausing import go_on, pause, pausing
from tests.support.project import EDIT, METHODS, ONE_METHOD, Project, jobs_in, runs_of
from tests.support.slurm import until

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


@pytest.mark.full
def test_a_job_that_dies_as_it_starts_records_nothing(project):
    project.set({"methods.single.tau": 1.25})
    kill = "def work_on(*_, **__):\n    import os; os.kill(os.getpid(), 9)\n"
    project.append("guesswhat/jobs/attempt.py", kill)
    assert "rl@single-0: its process was killed" in project.run("guesswhat", "run", fails=True)
    project.run("git", "checkout", "guesswhat")
    assert project.jobs_run_by("repro", "rl@single") == runs_of("single")


@pytest.mark.full
def test_an_edit_of_the_loss_is_neither_kept_by_update_nor_loaded_and_undoing_it_trains_nothing(project):
    before = project.weights("runs/single/0")
    shipped, flipped = "else loss).backward()", "else -loss).backward()"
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


def test_reordering_the_methods_reorders_the_report_and_trains_nothing(project):
    methods = read_yaml(project.folder / "params.yaml")["methods"]
    project.set({"methods": dict(reversed(methods.items()))})
    assert project.jobs_run_by("repro") == set()
    assert [run["method"] for run in project.runs()] == ["supervised", *reversed(METHODS)]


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
def test_an_edit_during_an_earlier_stage_is_not_recorded_under_the_old_settings(project):
    project.set({"data.scenes": 60, "qgen.epochs": 1})
    with project.start("dvc", "repro", "qgen") as repro:
        until(lambda: "Running stage 'download'" in repro.printed())
        project.set({"qgen.model": "lstm"})
        repro.wait()
    project.set({"qgen.model": "seq2seq"})
    project.run("dvc", "repro", "qgen")
    assert read_settings(project.folder / "data/models/0/qgen/qgen.safetensors")["model"] == "seq2seq"


def test_an_edit_during_the_stage_itself_is_refused(project):
    project.set({"methods.held": pausing(project, "held")["held"]})
    paused = pause(project, "held")
    with project.start("dvc", "repro", "rl@held") as repro:
        paused()
        project.set({"rl.lr": 0.5})
        go_on(project, "held")
        assert repro.wait()
    assert "rl@held-0.rl.lr changed meanwhile" in repro.printed()
    assert "rl@held:" not in (project.folder / "dvc.lock").read_text()


@pytest.mark.full
def test_an_argument_named_size_reaches_the_run_cache(project):
    (project.folder / "plugins/sized.py").write_text(SIZED)
    for size, twin in ((1.0, "reinforce"), (1.5, "single")):
        project.set({"methods.sized": {"schedule": "plugins.sized:Sized", "size": size}})
        project.run("dvc", "repro", "rl@sized")
        assert project.weights("runs/sized/0") == project.weights(f"runs/{twin}/0")


@pytest.mark.full
def test_a_job_whose_prompt_is_edited_while_it_runs_stores_nothing_even_if_the_edit_is_undone(project):
    prompt = project.folder / "plugins/prompt.txt"
    prompt.write_text("first")
    project.set({"methods.held": pausing(project, "held")["held"]})
    paused = pause(project, "held")
    stored = set(project.folder.glob("data/store/results/*"))
    with project.start("python", "-m", "stages.rl", "held", "0") as job:
        paused()
        for text in ("second", "first"):
            prompt.write_text(text)
        go_on(project, "held")
        assert job.wait() == 1
    assert "rl@held-0: plugins/prompt.txt changed meanwhile" in job.printed()
    assert set(project.folder.glob("data/store/results/*")) == stored


def test_a_job_goes_on_after_a_comment_is_edited_but_not_after_an_edit_that_is_undone(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.set({"methods.single.tau": 3.0})
    job = Job("rl", "single", 0)
    source = project.folder / "guesswhat/tempering.py"

    def failure_after(*texts):
        def work(attempt):
            for text in texts:
                source.write_text(text)
            attempt.output.mkdir()
            attempt.timing.write_text("")

        monkeypatch.setattr("stages.rl.work", work)
        attempt = Survey(load_params(), [job]).look()[job].attempt
        work_on([attempt])
        return attempt.failure

    shipped = source.read_text()
    assert "guesswhat/tempering.py changed meanwhile" in failure_after(shipped + EDIT, shipped)
    assert failure_after(shipped + "# A comment.\n") is None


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
