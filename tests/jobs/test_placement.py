"""Which jobs share a machine, and what the status says. Nothing is started."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from guesswhat.config.params import load_params
from guesswhat.jobs import status
from guesswhat.jobs.entries import Entry
from guesswhat.jobs.local import LocalExecutor, Machine
from guesswhat.jobs.tasks import Task
from guesswhat.storage.formats import write_json
from tests.support.imports import ROOT

DEMO = load_params(ROOT / "params.yaml")
PRETRAINING = [Task(model, seed=0) for model in ("qgen", "guesser", "oracle")]
RUNS = [Task("rl", "single", seed) for seed in range(20)]


def placed(tasks, machine, params=DEMO, jobs=None):
    executor = LocalExecutor(params, jobs)
    executor.machine = machine
    for task in tasks:
        if executor.has_room(
            entry := Entry.asking_for(SimpleNamespace(task=task, params=params, folder="a"))
        ):
            executor.add(entry)
    return [(worker.gpu, len(worker.entries)) for worker in executor.workers]


@pytest.mark.parametrize(
    ("threads", "jobs", "count"), [(1, None, 8), (3, None, 2), (None, None, 1), (16, None, 1), (None, 3, 3)]
)
def test_the_runs_fill_the_cores(threads, jobs, count):
    params = replace(DEMO, rl=replace(DEMO.rl, threads=threads))
    assert placed(RUNS, Machine(8, []), params, jobs) == [(None, 1)] * count


def test_small_models_pretrain_side_by_side_and_a_wide_one_alone():
    tasks = PRETRAINING
    assert len(placed(tasks, Machine(8, []))) == 3
    assert len(placed(tasks, Machine(8, []), replace(DEMO, qgen=replace(DEMO.qgen, hidden_size=512)))) == 1


def test_each_gpu_gets_one_process_of_captured_runs_and_a_process_for_any_other_task():
    machine = Machine(8, ["2", "5"])
    assert placed(RUNS, machine) == [("2", 4), ("5", 4)]
    uncaptured = replace(DEMO, rl=replace(DEMO.rl, cuda_graph=False))
    assert placed(RUNS, machine, uncaptured) == [("2", 1), ("5", 1)] * 4
    assert placed(PRETRAINING, machine) == [("2", 1), ("5", 1), ("2", 1)]


def test_the_time_left_follows_each_methods_pace(tmp_path):
    entries = {}

    def add(task, state="waiting", **more):
        entries[task.name] = Entry(state, task=task, epochs=10 * (task.stage == "rl"), **more)

    add(Task("rl", "slow", 1))
    add(Task("rl", "broken", 0), "failed")
    assert status.seconds_left(entries) is None
    for method, seconds in (("slow", 400), ("fast", 40)):
        write_json(tmp_path / method / "pace.json", "pace", {"epoch": 4, "seconds": seconds})
        add(Task("rl", method, 0), "running", folder=str(tmp_path / method))
    add(Task("rl", "slow", 2))
    assert status.seconds_left(entries) == (1000 + 600 + 60 + 1000) / 2
    assert status.overview(entries).splitlines()[-1] == "waiting  rl@slow x2"
    # A core that pretrains now will soon be free for RL.
    del entries["rl@fast-0"]
    add(Task("qgen", seed=1), "running")
    assert status.seconds_left(entries) == (1000 + 600 + 1000) / 2


def test_slurm_is_asked_for_a_gpu_when_the_models_need_one():
    wide = replace(DEMO, qgen=replace(DEMO.qgen, hidden_size=512))
    refused = replace(wide, launch=replace(wide.launch, gpus=0))
    cases = DEMO, wide, replace(DEMO, device="cuda"), replace(wide, device="cpu"), refused
    assert [params.gpus_a_job for params in cases] == [0, 1, 1, 0, 0]
