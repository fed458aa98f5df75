"""Which jobs share this machine's cores and GPUs. Nothing is started."""

import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from guesswhat.config.params import load_params
from guesswhat.config.presets import apply_preset
from guesswhat.jobs.local import LocalExecutor, Machine
from guesswhat.jobs.memory import Counts, gpu_bytes, jobs_that_fit
from guesswhat.storage.keys.job import PREPARE, Job
from guesswhat.storage.keys.recipes import recipe_of
from tests.support.imports import ROOT

DEMO = load_params(ROOT / "params.yaml")
PRETRAINING = [Job(model, seed=0) for model in ("qgen", "guesser", "oracle")]
RUNS = [Job("rl", "single", seed) for seed in range(20)]


GB = 10**9


@pytest.fixture(autouse=True)
def _real_sizes(monkeypatch):
    monkeypatch.setattr(Counts, "of", lambda *files: Counts(4900, 46_794, 23_739, 4096))


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    apply_preset(
        "released", file := Path(shutil.copy(ROOT / "params.yaml", tmp_path_factory.mktemp("released")))
    )
    return load_params(file)


def placed(planned, machine, params=DEMO, jobs=None):
    executor = LocalExecutor(params, jobs)
    executor.machine = machine
    return place(planned, executor)


def place(planned, executor):
    for job in planned:
        attempt = SimpleNamespace(job=job, recipe=recipe_of(job, executor.params), inputs={PREPARE: None})
        executor.offer(attempt, None)
    return [(worker.gpu, len(worker.attempts)) for worker in executor.workers]


@pytest.mark.parametrize(
    ("threads", "jobs", "count"), [(1, None, 8), (3, None, 2), (None, None, 1), (16, None, 1), (None, 3, 3)]
)
def test_the_runs_fill_the_cores(threads, jobs, count):
    params = replace(DEMO, rl=replace(DEMO.rl, threads=threads))
    assert placed(RUNS, Machine(8, {}), params, jobs) == [(None, 1)] * count


def test_small_models_pretrain_side_by_side_and_a_wide_one_alone():
    planned = PRETRAINING
    assert len(placed(planned, Machine(8, {}))) == 3
    assert len(placed(planned, Machine(8, {}), replace(DEMO, qgen=replace(DEMO.qgen, hidden_size=512)))) == 1


def test_each_gpu_gets_one_process_of_captured_runs_and_a_process_for_any_other_task():
    machine = Machine(8, {"2": 80 * GB, "5": 80 * GB})
    assert placed(RUNS, machine) == [("2", 4), ("5", 4)]
    uncaptured = replace(DEMO, rl=replace(DEMO.rl, cuda_graph=False))
    assert placed(RUNS, machine, uncaptured) == [("2", 1), ("5", 1)] * 4
    assert placed(PRETRAINING, machine) == [("2", 1), ("5", 1), ("2", 1)]


def test_no_process_gets_more_captured_runs_than_torch_has_streams_for():
    assert placed(RUNS, Machine(8, {"0": 80 * GB}), jobs=20) == [("0", 16), ("0", 4)]


@pytest.mark.parametrize(("memory", "runs"), [(2, 1), (8, 1), (12, 2), (16, 3), (24, 4), (80, 4)])
def test_the_runs_of_a_card_follow_its_memory_as_the_doctor_says(released, memory, runs):
    assert placed(RUNS, Machine(8, {"0": memory * GB}), released) == [("0", runs)]
    assert jobs_that_fit(gpu_bytes(RUNS[0], released, Counts.of()), memory * GB) == runs


def test_a_card_that_is_nearly_full_is_passed_over(released):
    assert placed(RUNS, Machine(8, {"0": GB, "1": 16 * GB}), released, jobs=8) == [("1", 3)]


@pytest.mark.parametrize("error", ["CUDA out of memory", "CUDA-capable device(s) is/are busy or unavailable"])
def test_a_job_that_our_own_jobs_kept_off_the_card_waits_for_them_and_one_that_was_alone_fails(error):
    executor = LocalExecutor(DEMO, None)
    executor.machine = Machine(8, {"0": 80 * GB})
    place(PRETRAINING[:2], executor)
    [second] = executor.workers.pop().attempts
    second.failure = "the loss is not finite"
    assert not executor.should_retry(second, 1)
    second.failure = error
    assert executor.should_retry(second, 1)
    assert not executor.offer(second, None)
    executor.workers.clear()
    assert place([second.job, PRETRAINING[2]], executor) == [("0", 1)]
    assert not executor.should_retry(second, 2)
