"""Each way in which a result could be recorded under settings that did not produce it."""

import re

import pytest

from guesswhat.models.common.storage import read_settings
from tests.support.pausing import go_on, pause, pausing
from tests.support.slurm import until

pytestmark = pytest.mark.slow

SIZED = """
from guesswhat.tempering import Single

class Sized(Single):
    def __init__(self, size: float):
        super().__init__(size)
"""


@pytest.mark.full
def test_a_job_that_dies_as_it_starts_records_nothing(project):
    project.set({"methods.single.tau": 1.0})
    project.append(
        "guesswhat/jobs/worker.py", "def work_on(*_, **__):\n    import os; os.kill(os.getpid(), 9)\n"
    )
    assert "rl@single-0: its process was killed" in project.run("guesswhat", "run", fails=True)
    project.run("git", "checkout", "guesswhat")
    assert project.stages_run_by("repro", "rl@single-0") == {"rl@single-0"}
    assert project.weights("runs/single/0") == project.weights("runs/reinforce/0")


def test_an_edit_of_the_reward_changes_training_and_a_score_of_another_run_is_refused(project):
    before = project.weights("runs/single/0")
    project.replace("guesswhat/game/rollout.py", "guesses == batch.targets", "guesses != batch.targets")
    assert project.stages_run_by("repro", "rl@single-0") == {"rl@single-0"}
    assert "plain engine" not in project.log
    assert project.weights("runs/single/0") != before
    assert project.json("data/runs/single/0/curve.json")["epochs"][-1]["train_success"] > 50
    refusal = project.run("python", "-m", "stages.evaluate", fails=True)
    assert "differs in data/runs/single/0" in refusal
    assert "dvc repro --force --single-item score@single-0" in refusal


def test_a_run_of_other_settings_is_refused_whoever_recorded_it(project):
    project.set({"methods.single.tau": 1.0})
    project.run("dvc", "commit", "--force", "rl@single-0")
    refusal = project.run("dvc", "repro", "score@single-0", fails=True)
    assert "data/runs/single/0: was not made from the present settings" in refusal
    assert "differs in methods.single.tau" in refusal
    project.run("sh", "-c", re.findall("dvc repro --force .*", refusal)[0])
    assert project.weights("runs/single/0") == project.weights("runs/reinforce/0")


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
    with project.start("dvc", "repro", "rl@held-0") as repro:
        paused()
        project.set({"rl.lr": 0.5})
        go_on(project, "held")
        assert repro.wait()
    assert "rl@held-0: rl.lr changed meanwhile" in repro.printed()
    assert "rl@held-0" not in (project.folder / "dvc.lock").read_text()


@pytest.mark.full
def test_an_argument_named_size_reaches_the_run_cache(project):
    (project.folder / "plugins/sized.py").write_text(SIZED)
    for size, twin in ((1.0, "reinforce"), (1.5, "single")):
        project.set({"methods.sized": {"schedule": "plugins.sized:Sized", "size": size}})
        project.run("dvc", "repro", "rl@sized-0")
        assert project.weights("runs/sized/0") == project.weights(f"runs/{twin}/0")
