"""A pipeline that is killed, loses its lock file or fills the disk loses no finished work."""

import re

import pytest
import torch

from guesswhat.storage.formats import DiskFull
from tests.support.project import runs_of

pytestmark = pytest.mark.slow


def test_a_killed_run_goes_on_to_the_same_bytes_but_not_with_another_learning_rate(project):
    before = project.results()
    params = (project.folder / "params.yaml").read_text()
    project.kill_at("epoch 1 of 3", "guesswhat", "run", "--force", "rl@dynamic-0")
    project.set({"rl.lr": 1e-6})
    assert "going on" not in project.kill_at("epoch 1 of 3", "python", "-m", "stages.rl", "dynamic")
    (project.folder / "params.yaml").write_text(params)
    project.run("python", "-m", "stages.rl", "dynamic")
    assert "rl@dynamic-0: going on after epoch" in project.log
    if not torch.cuda.is_available():
        assert project.results() == before
    assert len(list(project.folder.glob("data/store/work/*"))) == 1  # that of the other learning rate


@pytest.mark.full
def test_a_pipeline_that_is_killed_in_every_stage_ends_with_the_same_bytes(warm, tmp_path):
    project = warm.clone(tmp_path / "clone")
    moments = [
        "stages.download",
        "train: 1120 games",
        "oracle@0, epoch 2:",
        "guesser@0, epoch 3:",
        "qgen@0, epoch 2:",
        "qgen@0, epoch 8:",
        "Scored single-0",
        "rl@parallel-0, epoch 2",
        "rl@dynamic-0, epoch 1",
        "rl@plus-0, epoch 3",
        "stages.pages",
    ]
    log = "".join(project.kill_at(moment, "dvc", "repro") for moment in moments)
    project.run("dvc", "repro")
    for name in ("oracle@0", "guesser@0", "qgen@0", "rl@parallel-0", "rl@dynamic-0"):
        assert f"{name}: going on after epoch" in log
    assert log.count("Scored reinforce-0") == 1
    if not torch.cuda.is_available():
        assert project.results() == warm.results()
    assert list((project.folder / "data/store/work").iterdir()) == []


@pytest.mark.full
def test_a_job_that_dies_as_it_starts_records_nothing(project):
    project.set({"methods.single.tau": 1.25})
    kill = "def work_on(*_, **__):\n    import os; os.kill(os.getpid(), 9)\n"
    project.append("guesswhat/jobs/attempt.py", kill)
    assert re.search(r"rl@single-0: .*killed", project.run("guesswhat", "run", fails=True))
    project.run("git", "checkout", "guesswhat")
    assert project.jobs_run_by("repro", "rl@single") == runs_of("single")


@pytest.mark.full
def test_an_empty_lock_is_written_again_with_nothing_trained_again(project):
    before = project.results()
    for name in ("dvc.lock", ".dvc/tmp/rwlock"):
        (project.folder / name).write_text("")
    assert project.finished_by() == set()
    assert re.search(r"dvc\.lock.*damaged", project.log)
    assert "epoch" not in project.log
    assert (project.results(), project.stale()) == (before, set())


@pytest.mark.full
def test_a_full_disk_is_one_message(project):
    project.set({"methods.single.tau": 2.0, "methods.parallel.taus": [1.0, 2.0]})
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))\n"
    project.append("guesswhat/jobs/checkpointing.py", limit)  # in the jobs alone
    printed = project.run("sh", "-c", "guesswhat run 2>&1 | cat; exit 1", fails=True)
    assert (printed.count(DiskFull.MESSAGE), "Traceback" in printed) == (1, False)
