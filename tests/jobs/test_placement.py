"""Which jobs share a machine, and what the status says. Nothing is started."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from stages.common.tasks import Task
from stages.launcher import view
from stages.launcher.board import Board, Entry
from stages.launcher.local import LocalExecutor, Machine

from guesswhat.config.params import load_params
from guesswhat.storage.formats import write_json
from tests.support.imports import ROOT

DEMO = load_params(ROOT / "params.yaml")
RUNS = [Task("rl", "single", seed) for seed in range(20)]


def placed(tasks, machine, params=DEMO, jobs=None):
    executor = LocalExecutor(params, jobs)
    executor.machine = machine
    for task in tasks:
        if executor.has_room(task):
            executor.add(SimpleNamespace(task=task))
    return [(worker.gpu, len(worker.tasks)) for worker in executor.workers]


@pytest.mark.parametrize(
    ("threads", "jobs", "count"), [(1, None, 8), (3, None, 2), (None, None, 1), (16, None, 1), (None, 3, 3)]
)
def test_the_runs_fill_the_cores(threads, jobs, count):
    params = replace(DEMO, rl=replace(DEMO.rl, threads=threads))
    assert placed(RUNS, Machine(8, []), params, jobs) == [(None, 1)] * count


def test_small_models_pretrain_side_by_side_and_a_wide_one_alone():
    tasks = list(map(Task, ("qgen", "guesser", "oracle")))
    assert len(placed(tasks, Machine(8, []))) == 3
    assert len(placed(tasks, Machine(8, []), replace(DEMO, qgen=replace(DEMO.qgen, hidden_size=512)))) == 1


def test_each_gpu_gets_one_process_of_captured_runs_and_a_process_for_any_other_task():
    machine = Machine(8, ["2", "5"])
    assert placed(RUNS, machine) == [("2", 4), ("5", 4)]
    uncaptured = replace(DEMO, rl=replace(DEMO.rl, cuda_graph=False))
    assert placed(RUNS, machine, uncaptured) == [("2", 1), ("5", 1)] * 4
    assert placed(list(map(Task, ("qgen", "guesser", "oracle"))), machine) == [("2", 1), ("5", 1), ("2", 1)]


def test_the_time_left_follows_each_methods_pace(tmp_path):
    board = Board(
        {Task("rl", "slow", 1): Entry(epochs=10), Task("rl", "broken", 0): Entry("failed", epochs=10)}
    )
    assert view.seconds_left(board) is None
    for method, seconds in (("slow", 400), ("fast", 40)):
        write_json(tmp_path / method / "pace.json", "pace", {"epoch": 4, "seconds": seconds})
        board[Task("rl", method, 0)] = Entry("running", str(tmp_path / method), epochs=10)
    board[Task("rl", "slow", 2)] = Entry(epochs=10)
    assert view.seconds_left(board) == (1000 + 600 + 60 + 1000) / 2
    assert view.overview(board).splitlines()[-1] == "waiting  rl@slow x2"
    # A core that pretrains now will soon be free for RL.
    del board[Task("rl", "fast", 0)]
    board[Task("replicate", seed=1)] = Entry("running")
    assert view.seconds_left(board) == (1000 + 600 + 1000) / 2


def test_slurm_is_asked_for_a_gpu_when_the_models_need_one():
    wide = replace(DEMO, qgen=replace(DEMO.qgen, hidden_size=512))
    refused = replace(wide, launch=replace(wide.launch, gpus=0))
    cases = DEMO, wide, replace(DEMO, device="cuda"), replace(wide, device="cpu"), refused
    assert [params.gpus_a_job for params in cases] == [0, 1, 1, 0, 0]
