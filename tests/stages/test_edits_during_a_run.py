"""An edit made while a stage or a job runs is never recorded with a result that was made without it."""

import pytest

from guesswhat.config.params import load_params
from guesswhat.jobs.attempt import work_on
from guesswhat.jobs.survey import Survey
from guesswhat.models.saving import read_settings
from guesswhat.storage.keys.job import Job
from tests.support.pausing import go_on, pause, pausing
from tests.support.project import EDIT
from tests.support.slurm import until

pytestmark = pytest.mark.slow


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
    assert "rl@held-0.rl.lr" in repro.printed()
    assert "rl@held:" not in (project.folder / "dvc.lock").read_text()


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
    assert "rl@held-0: plugins/prompt.txt" in job.printed()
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
        attempt = Survey(load_params(), [job]).find_states()[job].attempt
        work_on([attempt])
        return attempt.failure

    shipped = source.read_text()
    assert "guesswhat/tempering.py" in failure_after(shipped + EDIT, shipped)
    assert failure_after(shipped + "# A comment.\n") is None
