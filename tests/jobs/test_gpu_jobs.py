"""Jobs on a simulated GPU: what they take of its memory, and what they do when they cannot have it."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from benchmarks.workload import Workload
from guesswhat.config.params import load_params
from guesswhat.config.presets import apply_preset
from guesswhat.game.engine import EVALUATION_BATCH
from guesswhat.game.players import Players
from guesswhat.jobs import memory
from guesswhat.jobs.attempt import work_on
from guesswhat.jobs.local import look_at_machine
from guesswhat.jobs.survey import Survey
from guesswhat.models.base import Sizes
from guesswhat.models.guesser import new_guesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen_kinds import new_qgen
from guesswhat.storage.keys.job import Job
from guesswhat.storage.store import TIMING
from guesswhat.storage.timing import Timing, processor
from guesswhat.training.trainer import Trainer, TrainerSettings
from tests.support.imports import ROOT
from tests.support.simulated_gpu import CUDA, simulated_gpu

pytestmark = pytest.mark.slow


def test_the_estimate_for_a_run_is_above_its_peak_and_under_twice_that(tmp_path):
    apply_preset("released", file := Path(shutil.copy(ROOT / "params.yaml", tmp_path)))
    params, work = load_params(file), Workload(shrink=8)
    small = {name: work.shrunk(getattr(params, name)) for name in ("oracle", "qgen", "guesser")}
    params = replace(params, **small, rl=replace(params.rl, epochs=1, cuda_graph=False))
    work.sizes = sizes = Sizes(words=4900 // 8, categories=81, features=4096 // 8)
    counts = memory.Counts(sizes.words, 64, EVALUATION_BATCH, sizes.features)
    players = Players(
        Oracle(params.oracle, sizes), new_qgen(params.qgen, sizes), new_guesser(params.guesser, sizes)
    )
    with simulated_gpu() as gpu:
        train, valid = (work.batch(count).to(CUDA) for count in (counts.pictures, counts.games))
        settings = TrainerSettings(params.methods["parallel"], params.game, params.rl)
        Trainer(players.to(CUDA), settings, train=train, valid=valid).run()
    assert 1 < memory.gpu_bytes(Job("rl", "parallel", 0), params, counts) / gpu.peak < 2
    assert memory.VALIDATION_BATCH == EVALUATION_BATCH


@pytest.fixture
def asked(project, monkeypatch):
    """Return what gives an attempt at a job in the project, with these settings."""
    monkeypatch.chdir(project.folder)
    threads = torch.get_num_threads()

    def attempt(job, changes):
        project.set(changes)
        return Survey(load_params(), [job]).find_states()[job].attempt

    yield attempt
    torch.set_num_threads(threads)


@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize("has_large_models", [False, True])
def test_a_job_that_cannot_get_its_card_fails_and_does_not_take_the_cpu(asked, has_large_models, is_full):
    """A large model never takes the CPU, and nor does a small one that the launcher has given a GPU."""
    attempt = asked(Job("qgen", seed=0), {"qgen.hidden_size": 512 if has_large_models else 8})
    with simulated_gpu(0 if is_full else 10**9) as gpu:
        gpu.is_busy = not is_full
        work_on([attempt], needs_gpu=not has_large_models)
    assert "See with nvidia-smi what else is using it" in attempt.failure
    assert not attempt.is_finished


def test_runs_that_share_a_process_each_say_that_the_card_is_taken(asked):
    attempts = [asked(Job("rl", name, 0), {"rl.epochs": 1}) for name in ("single", "dynamic")]
    with simulated_gpu(0):
        work_on(attempts, needs_gpu=True)
    assert ["out of memory" in attempt.failure for attempt in attempts] == [True, True]


@pytest.mark.parametrize(("capacity", "device"), [(0, processor()), (10**9, "a simulated GPU")])
def test_the_timing_names_the_device_that_did_the_work(asked, monkeypatch, capacity, device):
    attempt = asked(Job("oracle", seed=0), {"oracle.epochs": 1, "oracle.batch_size": 4096})
    with simulated_gpu(capacity):
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)  # as it is after a kernel has failed
        work_on([attempt])
    assert Timing.load(attempt.store.result(attempt.origin.key) / TIMING).device.startswith(device)


def test_the_launcher_asks_the_card_for_its_free_memory(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    with simulated_gpu(10**10):
        assert look_at_machine(load_params(ROOT / "params.yaml")).gpus == {
            "3": 10**10 + memory.CUDA_CONTEXT_BYTES
        }
