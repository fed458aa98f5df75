"""`guesswhat run` on this machine, through real DVC."""

import os
import re
import shutil
import signal

import psutil
import pytest
import torch

from tests.support.pausing import go_on, pause, pausing
from tests.support.project import METHODS, MODELS, jobs_in, runs_of
from tests.support.slurm import until
from tests.support.terminal import run_in_terminal

pytestmark = pytest.mark.slow

TAKING_TURNS = """
from guesswhat.config.params import load_params
from guesswhat.jobs.attempt import work_on
from guesswhat.jobs.survey import Survey
from guesswhat.storage.keys.job import Job

jobs = [Job("rl", name, 0) for name in ("single", "parallel", "dynamic")]
progress = Survey(load_params(), jobs).find_states()
attempts = [progress[job].attempt for job in jobs]
for attempt in attempts:
    attempt.store.discard(attempt.store.result(attempt.origin.key))
work_on(attempts)
print([bool(attempt.failure) for attempt in attempts])
"""

PLAYING = """
import guesswhat
from PIL import Image

agent = guesswhat.load_agent("data/agent")
game = agent.start(Image.new("RGB", (200, 100)), [("cat", (10, 20, 60, 50)), ("car", (120, 40, 70, 45))])
questions = 0
while game.ask():
    game.listen("No")
    questions += 1
print(questions, guesswhat.score(".", agent).success)
"""


def use(project, methods):
    project.set({"methods": methods, "method": next(iter(methods))})


def is_gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_there_is_nothing_to_do_wherever_it_is_told_to_work(project):
    assert project.run("guesswhat", "run").startswith("All: up to date, nothing to do\n")
    project.set({"launch.jobs": 1, "launch.partition": "other"})
    printed = project.run("python", "-m", "stages.launch")
    assert "nothing to do" in printed.splitlines()[0]
    assert "reports/index.html" in printed.splitlines()[-1]
    assert "generated scenes, scripted games" in printed
    # A row of Table 1 starts with a name, and then the success on the test games. The first is chance.
    shown = [float(success) for success in re.findall(r"^\S.*?  +(\d+\.\d+)\b", printed, re.MULTILINE)]
    assert shown[1:] == pytest.approx([float(run["success"]) for run in project.runs()], abs=0.006)
    assert project.stale() == set()
    project.run("guesswhat", "run", "--status")
    assert project.log.startswith("24 done, 0 running, 0 failed, 0 waiting")


@pytest.mark.full
def test_a_terminal_gets_bars_and_warnings_but_no_line_for_each_epoch(project):
    project.set({"methods.single.rl": {"epochs": 30}, "methods.dynamic.rl": {"lr": 3e38}})
    exit_code, text = run_in_terminal(["guesswhat", "run", "rl"], project.environment, project.folder)
    assert re.search(r"All +\|.{30}\| \d+ of \d+ jobs, about \d+ (s|min) left", text)
    assert re.search(r"rl@single-0 +\|.{30}\| epoch \d+, about \d+ s left", text)
    assert "validation" not in text
    assert exit_code == 1
    assert "FAILED rl@dynamic-0" in text
    assert "Error: some work failed" in text


def test_a_dry_run_says_what_will_be_redone_and_why(project):
    before = project.results()
    project.set({"methods.single.tau": 2.0, "methods.new": {"schedule": "single", "tau": 3.0}})
    project.append("guesswhat/models/lstm_qgen.py")
    edited = "guesswhat/models/lstm_qgen.py"
    lines = project.run("guesswhat", "run", "--dry-run", "rl@single-0", "rl@new-0").splitlines()
    assert lines[:-1] == [
        f"To run again: qgen@0, because of {edited}",
        f"To run again: rl@single-0, because of method.tau, {edited}",
        "To run for the first time: rl@new-0",
    ]
    assert project.results() == before


@pytest.mark.full
def test_a_new_seed_costs_its_own_work_and_going_back_costs_none(project):
    before = project.results()
    project.set({"seeds": [0, 1]})
    new = {f"{stage}@1" for stage in (*MODELS, "supervised")} | runs_of(*METHODS, seed=1)
    assert project.finished_by() == new | {"agent"}
    assert project.stale() == set()
    assert list((project.folder / "data/store/work").glob("*")) == []

    project.set({"seeds": [0]})
    (project.folder / "data/runs/single/0/qgen.safetensors").unlink()
    project.run("guesswhat", "run")
    assert not re.findall("Scored|epoch", project.log)
    assert project.results() == before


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
        assert re.match(r"13 done, 1 running, 2 failed, 4 waiting; about \d+ s left", status)
        assert "running  rl@healthy-0, after epoch 2 of 3" in status
        assert "another `guesswhat run` is at work" in project.run("guesswhat", "run", fails=True)
        go_on(project, "healthy")
        assert launcher.wait() == 1
    ending = launcher.printed().split("some work failed")[1]
    assert "rl@killed-0: its process was killed" in ending
    assert re.search(r"rl@hot-0, epoch 1, step \d+: .* not finite; lower rl.lr", ending)
    assert "Traceback" not in launcher.printed()
    assert project.finished_by("rl@healthy", "rl@killed") == runs_of("killed")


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
def test_runs_that_were_finished_by_hand_keep_no_checkpoint_and_are_all_reused(project):
    project.set({"methods.single.tau": 2.0, "methods.parallel.taus": [1.0, 2.0], "launch.executor": "slurm"})
    for method in ("single", "parallel"):
        for script in ("rl", "score"):
            project.run("python", "-m", f"stages.{script}", method, "0")
            assert jobs_in(project.log) == {f"{script}@{method}-0"}
    assert list(project.folder.glob("data/store/work/*")) == []
    assert project.jobs_run_by("repro") == set()


@pytest.mark.full
def test_a_second_process_waits_for_the_first_and_takes_its_result(project):
    use(project, pausing(project, "twice"))
    paused = pause(project, "twice")
    command = "python", "-m", "stages.rl", "twice", "0"
    with project.start(*command) as first:
        paused()
        with project.start(*command) as second:
            until(lambda: "another process is at work on it" in second.printed())
            go_on(project, "twice")
            assert (first.wait(), second.wait()) == (0, 0)
    assert ("epoch" in first.printed(), "epoch" in second.printed()) == (True, False)


@pytest.mark.full
def test_a_stage_of_dvc_runs_its_seeds_side_by_side(project):
    project.set({"seeds": [0, 1], "launch.jobs": 2})
    project.run("dvc", "repro", "oracle")
    assert (project.folder / "data/models/1/oracle/oracle.safetensors").exists()
    project.set({"methods.single.rl": {"epochs": 12}})
    project.run("dvc", "repro", "rl@single")
    assert project.log.index("rl@single-1, epoch 1 of") < project.log.index("rl@single-0, epoch 12 of")


@pytest.mark.full
def test_runs_that_take_turns_in_one_process_end_as_they_do_alone_though_one_fails(project):
    """That is how they share a GPU."""
    before = project.results()
    params = (project.folder / "params.yaml").read_text()
    project.set({"methods.parallel.rl": {"optimizer": "sgd", "lr": 1e38}})
    assert project.run("python", "-c", TAKING_TURNS).strip() == "[False, True, False]"
    (project.folder / "params.yaml").write_text(params)
    for method in ("single", "dynamic"):
        shutil.rmtree(project.folder / "data/runs" / method)
    assert project.finished_by("rl@single-0", "rl@dynamic-0") == set()
    assert project.json("data/timings/rl/single/0.json")["alone"] is False
    if not torch.cuda.is_available():
        assert project.results() == before


@pytest.mark.full
def test_cleaning_keeps_the_workspace_and_work_in_progress_and_frees_the_rest(project):
    def stored():
        return {folder.name for folder in project.folder.glob("data/store/results/*")}

    at_first = stored()
    project.set({"methods.single.tau": 2.0})
    project.run("guesswhat", "run", "rl@single")
    unused = stored() - at_first
    project.set({"methods.single.tau": 1.5, "methods.held": pausing(project, "held")["held"]})
    project.run("guesswhat", "run", "rl@single")
    paused = pause(project, "held")
    project.set({"oracle.epochs": 1})
    with project.start("python", "-m", "stages.rl", "held", "0"):
        paused()
    # Now only the killed run's checkpoints need the shorter Oracle, and only the workspace the other runs.
    project.run("git", "checkout", "params.yaml")
    project.run("guesswhat", "run", "oracle")
    before = stored()
    assert "Deleted 2 results" in project.run("guesswhat", "clean")
    assert stored() == before - unused
    project.set({"oracle.epochs": 1, "methods.held": pausing(project, "held")["held"]})
    assert project.finished_by("rl@held-0") == {"rl@held-0"}
    assert "going on after epoch 2" in project.log


@pytest.mark.full
def test_fewer_questions_are_scored_without_retraining(project):
    after = {
        run["method"]: run["after_questions"] for run in project.json("data/evaluation/scores.json")["runs"]
    }
    project.set({"evaluate.max_questions": 3})
    scores = {"supervised@0", *(f"score@{method}-0" for method in METHODS)}
    assert project.finished_by() == scores | {"agent"}
    assert "epoch" not in project.log
    for run in project.runs():
        assert float(run["questions"]) <= 3
        assert float(run["success"]) == pytest.approx(after[run["method"]][2], abs=1e-4)
    questions, success = project.run("python", "-c", PLAYING).split()
    assert int(questions) == 3
    assert float(success) == pytest.approx(after["reinforce"][2])


@pytest.mark.full
def test_only_the_named_stages_and_what_they_need_are_run(project):
    project.set({"rl.guess": "argmax"})
    assert "did you mean rl@single-0" in project.run("guesswhat", "run", "rl@singel-0", fails=True)
    assert project.run("guesswhat", "run", "qgen", "rl@single-0").endswith("up to date\n")
    assert re.findall(r"Finished (\S+)", project.log) == ["rl@single-0"]


SEEING = """
import os
from guesswhat.tempering import Single

class Looks(Single):
    def observe(self, words, drawn=None):
        print("the job sees", repr(os.environ["CUDA_VISIBLE_DEVICES"]), flush=True)
"""


@pytest.mark.parametrize(
    ("device", "command"),
    [("auto", ["guesswhat", "run", "rl@looks-0"]), ("cpu", ["python", "-m", "stages.rl", "looks", "0"])],
)
def test_a_job_on_the_cpu_sees_no_gpu(project, device, command):
    (project.folder / "plugins/seeing.py").write_text(SEEING)
    project.set({"methods.looks": {"schedule": "plugins.seeing:Looks", "tau": 1.0}, "device": device})
    project.environment["CUDA_VISIBLE_DEVICES"] = "99"  # no machine has this card
    assert set(re.findall("the job sees (.*)", project.run(*command))) == {"''"}


def test_jobs_are_spawned_on_macos_and_train_the_same_weights(project):
    as_on_macos = (
        "import sys; from unittest.mock import patch\n"
        "import guesswhat.jobs.processes as processes\n"
        "with patch.object(processes, 'sys', platform='darwin'): import guesswhat.jobs.local as local\n"
        "print('started by', local.WORKER_CONTEXT.get_start_method())\n"
        "from stages.launch import main; main(['--force', 'rl@single-0'])"
    )
    before = project.weights("runs/single/0")
    printed = project.run("python", "-c", as_on_macos)
    assert "started by spawn" in printed
    assert jobs_in(project.log) == {"rl@single-0"}
    assert project.weights("runs/single/0") == before
