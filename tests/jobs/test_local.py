"""`guesswhat run` on this machine, through real DVC."""

import os
import pty
import re
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest
import torch

from tests.support.pausing import go_on, pause, pausing
from tests.support.project import METHODS, MODELS, runs_of
from tests.support.slurm import until

pytestmark = pytest.mark.slow


def use(project, methods):
    project.set({"methods": methods, "method": next(iter(methods))})


def is_gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_there_is_nothing_to_do_wherever_it_is_told_to_work(project):
    assert project.run("guesswhat", "run").startswith("All: up to date, nothing to do\n")
    project.set({"launch.jobs": 1, "launch.partition": "other"})
    first, _, heading, _, *rows, _, _, last = project.run("python", "-m", "stages.launch").splitlines()
    assert (first, last) == ("All: up to date, nothing to do", "The report is reports/index.html")
    assert heading == "Table 1: game success on generated scenes, scripted games"
    shown = [float(re.split(r"\s\s+", row)[1]) for row in rows[1:]]
    assert shown == pytest.approx([float(run["success"]) for run in project.runs()], abs=0.006)
    assert project.stale() == set()
    project.run("guesswhat", "run", "--status")
    assert project.log.startswith("26 done, 0 running, 0 failed, 0 waiting")


@pytest.mark.full
def test_a_terminal_gets_bars_and_warnings_but_no_line_for_each_epoch(project):
    project.set({"methods.single.rl": {"epochs": 30}, "methods.dynamic.rl": {"lr": 3e38}})
    ours, theirs = pty.openpty()
    environment, printed = project.environment | {"TERM": "xterm", "COLUMNS": "120"}, b""
    command = "guesswhat", "run", "rl"
    with subprocess.Popen(command, cwd=project.folder, env=environment, stdout=theirs, stderr=theirs) as job:
        os.close(theirs)
        with suppress(OSError):  # the terminal has closed
            while part := os.read(ours, 4096):
                printed += part
    os.close(ours)
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", printed.decode())
    assert re.search(r"All +[━╸╺]+ \d+ of 13 stages, about \d+ (s|min) left", text)
    assert re.search(r"rl@single-0 +[━╸╺]+ epoch \d+, about \d+ s left", text)
    assert "validation" not in text
    assert (job.returncode, "FAILED rl@dynamic-0" in text, "Error: some work failed" in text) == (
        1,
        True,
        True,
    )


def test_a_dry_run_says_what_will_be_redone_and_why(project):
    before = project.results()
    project.set({"methods.single.tau": 2.0, "methods.new": {"schedule": "single", "tau": 3.0}})
    project.append("guesswhat/models/qgen/lstm.py")
    lines = project.run("guesswhat", "run", "--dry-run", "rl@single-0", "rl@new-0").splitlines()
    assert lines[:-1] == [
        "Redo qgen@0, because of guesswhat/models/qgen",
        "Redo rl@single-0, because of guesswhat/models, methods.single",
        "Do rl@new-0",
    ]
    assert project.results() == before


@pytest.mark.full
def test_a_new_seed_costs_its_own_work_and_going_back_costs_none(project):
    before = project.results()
    project.set({"seeds": [0, 1]})
    new = {f"{stage}@1" for stage in (*MODELS, "supervised")} | runs_of(*METHODS, seed=1)
    assert project.finished_by() == new | {"evaluate", "pages", "report", "agent"}
    assert project.stale() == set()
    assert list((project.folder / "data/progress").glob("*-1-*")) == []

    project.set({"seeds": [0]})
    (project.folder / "data/runs/single/0/qgen.safetensors").unlink()
    project.run("guesswhat", "run")
    assert not re.findall("Scored|epoch", project.log)
    now = project.results()
    assert {path: now[path] for path in before} == before


@pytest.mark.full
def test_failures_are_named_at_once_and_the_other_runs_finish(project):
    hot = {"schedule": "single", "tau": 1.0, "rl": {"optimizer": "sgd", "lr": 1e38}}
    use(project, pausing(project, "healthy", "killed") | {"hot": hot})
    healthy, killed = pause(project, "healthy"), pause(project, "killed")
    with project.start("guesswhat", "run", "--jobs", "3") as launcher:
        os.kill(killed(), signal.SIGKILL)
        healthy()
        until(lambda: launcher.printed().count("FAILED") == 2)
        status = project.run("guesswhat", "run", "--status")
        assert re.match(r"12 done, 1 running, 2 failed, 7 waiting; about \d+ s left", status)
        assert "running  rl@healthy-0, after epoch 2 of 3" in status
        assert "another `guesswhat run` is at work" in project.run("guesswhat", "run", fails=True)
        go_on(project, "healthy")
        assert launcher.wait() == 1
    ending = launcher.printed().split("some work failed")[1]
    assert "rl@killed-0: its process was killed" in ending
    assert re.search(r"rl@hot-0, epoch 1, step \d+: .* not finite; lower the entry's rl.lr", ending)
    assert "Traceback" not in launcher.printed()
    stale = project.run("dvc", "status", "--json", "rl")
    assert ["rl@healthy-0" in stale, "rl@killed-0" in stale] == [False, True]


@pytest.mark.parametrize(
    "stop", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.full)], ids=["ctrl-c", "kill"]
)
def test_a_stopped_launcher_leaves_no_worker_starts_no_more_and_loses_nothing(project, stop):
    first, second = f"first{stop:d}", f"second{stop:d}"
    use(project, pausing(project, first, second))
    paused = pause(project, first)
    with project.start("guesswhat", "run", "--jobs", "1") as launcher:
        worker = paused()
        (os.killpg if stop == signal.SIGINT else os.kill)(launcher.pid, stop)
        assert launcher.wait() == (130 if stop == signal.SIGINT else -stop)
        until(lambda: is_gone(worker), 10)
    assert not re.findall(f"rl@{second}-0: training|Traceback", launcher.printed())
    assert "0 running" in project.run("guesswhat", "run", "--status")
    project.run("python", "-m", "stages.rl", first, "0")
    assert f"rl@{first}-0: going on after epoch 2" in project.log


@pytest.mark.full
def test_runs_that_were_finished_by_hand_keep_no_checkpoint_and_are_all_adopted(project):
    project.set({"methods.single.tau": 2.0, "methods.parallel.taus": [1.0, 2.0]})
    for method in ("single", "parallel"):
        project.run("python", "-m", "stages.rl", method, "0")
        kept = project.folder.glob(f"data/progress/rl-{method}-0-*/finished")
        assert [list(mark.parent.rglob("training*")) for mark in kept] == [[]]
    project.run("dvc", "repro", "rl")
    assert re.findall(r"Adopted data/progress/rl-(\w+)", project.log) == ["single", "parallel"]
    assert "epoch" not in project.log


@pytest.mark.full
def test_a_second_process_waits_for_the_first_and_a_change_meanwhile_is_refused(project):
    use(project, pausing(project, "twice"))
    project.run("python", "-m", "stages.check")
    paused, command = pause(project, "twice"), ("python", "-m", "stages.rl", "twice", "0")
    with project.start(*command) as first:
        paused()
        with project.start(*command) as second:
            until(lambda: "another process is at work on it" in second.printed())
            project.set({"rl.clamp": 4.0})
            go_on(project, "twice")
            assert (first.wait(), second.wait()) == (1, 1)
    assert "rl.clamp changed meanwhile" in first.printed()
    assert "going on after epoch 3" in second.printed()
    assert not (project.folder / "data/runs/twice").exists()


@pytest.mark.full
def test_runs_that_take_turns_in_one_process_end_as_they_do_alone_though_one_fails(project):
    """That is how they share a GPU."""
    project.set({"methods.parallel.rl": {"optimizer": "sgd", "lr": 1e38}})
    before = project.results()
    code = (
        "from guesswhat.jobs.worker import *; from guesswhat.jobs.tasks import Task; "
        "runs = [Entry.asking_for(Job(Task('rl', name, 0))) for name in ('single', 'parallel', 'dynamic')]; "
        "work_on(runs); print([bool(failure_of(run)) for run in runs])"
    )
    assert project.run("python", "-c", code).strip() == "[False, True, False]"
    project.run("dvc", "repro", "--force", "--single-item", "rl@single-0", "rl@dynamic-0")
    assert project.log.count("Adopted") == 2
    assert project.json("data/timings/rl-single-0.json")["alone"] is False
    if not torch.cuda.is_available():
        assert project.results() == before


@pytest.mark.full
def test_fewer_questions_are_scored_without_retraining(project):
    after = {
        run["method"]: run["after_questions"] for run in project.json("data/evaluation/scores.json")["runs"]
    }
    project.set({"evaluate.max_questions": 3})
    scores = {"supervised@0", *(f"score@{method}-0" for method in METHODS)}
    assert project.finished_by() == scores | {"evaluate", "pages", "report", "agent"}
    assert "epoch" not in project.log
    for run in project.runs():
        assert float(run["questions"]) <= 3
        assert float(run["success"]) == pytest.approx(after[run["method"]][2], abs=1e-4)
    code = (
        "import guesswhat; agent = guesswhat.load_agent('data/agent'); "
        "print(agent._rules.max_questions, guesswhat.score('.', agent).success)"
    )
    assert list(map(float, project.run("python", "-c", code).split())) == pytest.approx(
        [3, after["reinforce"][2]]
    )


@pytest.mark.full
def test_only_the_named_stages_and_what_they_need_are_run(project):
    project.set({"rl.guess": "argmax"})
    assert "did you mean rl@single-0" in project.run("guesswhat", "run", "rl@singel-0", fails=True)
    assert project.run("guesswhat", "run", "qgen", "rl@single-0").endswith("up to date\n")
    assert re.findall(r"Finished (\S+)", project.log) == ["rl@single-0"]
