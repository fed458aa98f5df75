"""What a CUDA graph needs of the step, checked on the CPU too; and runs that share a device."""

import sys
from contextlib import nullcontext

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from guesswhat.config.settings import PAPER_METHODS, RLSettings, SingleSettings
from guesswhat.jobs.interleave import interleave
from guesswhat.training import cuda_graph
from guesswhat.training.cuda_graph import (
    WARM_UP_STEPS,
    CapturedStep,
    GraphTrial,
    choose_step,
    run_trial,
    run_trial_in_child,
)
from guesswhat.training.learners import new_learner
from guesswhat.training.trainer import Trainer, TrainerSettings
from tests.support.simulated_gpu import CUDA, simulated_gpu, tensors
from tests.support.tiny import RULES, VOCABULARY, make_batch, make_players


class Trace(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        self.calls.append((operator, args, kwargs or {}, result, torch.is_grad_enabled()))
        return result

    def waits(self):
        """Return the operators whose result the host would have to wait for, or to send."""
        return {
            str(operator)
            for operator, args, *_ in self.calls
            if any(
                name in str(operator)
                for name in ("local_scalar", "nonzero", "unique", "masked_s", "lift_fresh")
            )
            or ("aten.index" in str(operator) and any(t.dtype == torch.bool for t in tensors(args[1])))
        }


class TracedGraph:
    """Does on the CPU what a CUDA graph does: the same operators on the same memory, with no Python."""

    warming_up = nullcontext

    def capture(self, step):
        with Trace() as self.trace:
            result = step()
        self.has_just_run = True  # unlike a real capture, so the first replay has nothing to do
        return self.replay, result

    def replay(self):
        for operator, args, kwargs, result, with_grad in [] if self.has_just_run else self.trace.calls:
            if operator.namespace == "aten":
                # The CPU's LSTM returns its workspace only when gradients are on.
                with torch.set_grad_enabled(with_grad and "rnn_layer" in str(operator)):
                    again = operator(*args, **kwargs)
                for old, new in zip(tensors(result), tensors(again), strict=True):
                    if old.data_ptr() != new.data_ptr():
                        old.data.copy_(new.data)
        self.has_just_run = False


def make_learner(method, device="cpu", cuda_graph=True, optimizer="sgd"):
    settings = RLSettings(batch_size=8, optimizer=optimizer, guesser_lr=1e-3, cuda_graph=cuda_graph)
    return new_learner(make_players().to(device), PAPER_METHODS[method], RULES, settings, seed=0)


@pytest.mark.parametrize("method", PAPER_METHODS)
@pytest.mark.slow
def test_the_fixed_form_never_waits_for_the_host_and_the_compact_one_does(method):
    waits = {}
    for fixed_shapes in (True, False):
        learner, batch = make_learner(method, cuda_graph=fixed_shapes), make_batch(8)
        with Trace() as trace:
            learner.step(batch)
        waits[fixed_shapes] = trace.waits()
    assert waits[True] == set()
    assert waits[False]


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("method", ["parallel", "dynamic"])
@pytest.mark.slow
def test_a_replayed_step_learns_what_the_step_itself_does(method, optimizer, device):
    eager, replayed = (make_learner(method, device, optimizer=optimizer) for _ in range(2))
    games, start = make_batch(100, device), 0
    on_gpu = device.type == "cuda"
    step = choose_step(replayed, games, "rl") if on_gpu else CapturedStep(replayed, TracedGraph())
    for size in [8] * (WARM_UP_STEPS + 3) + [5, 8, 8]:  # with the short end of an epoch
        batch, start = games.take(slice(start, start + size)), start + size
        torch.testing.assert_close(step(batch), eager.step(batch), atol=1e-4, rtol=1e-4)
    assert step.steps == WARM_UP_STEPS + 5
    torch.testing.assert_close(replayed.parameters, eager.parameters, atol=1e-4, rtol=1e-4)


def make_trial(method=PAPER_METHODS["dynamic"], device="cpu", optimizer="sgd", released=False):
    players = make_players(guesser=method.guesser or "memory", released=released)
    settings = RLSettings(
        batch_size=4, optimizer=optimizer, lagged_baseline=released, clamp_guesser=not released
    )
    return GraphTrial(
        players,
        make_batch(4 * (WARM_UP_STEPS + cuda_graph.TRIAL_REPLAYS)),
        method,
        RULES,
        settings,
        device,
        VOCABULARY,
    )


TRIALS = [
    {},
    {"method": SingleSettings(guesser="belief"), "optimizer": "adam"},
    {"method": SingleSettings(guesser_steps=2), "released": True},
    {"method": SingleSettings(question_cost=0.1, information_gain=0.3, oracle_noise=0.3)},
]


@pytest.mark.parametrize("kind", TRIALS, ids=["dynamic", "plus", "released", "rewards"])
@pytest.mark.slow
def test_the_trial_passes_a_faithful_graph(kind):
    assert run_trial(make_trial(**kind), lambda generator: TracedGraph()) is None


@pytest.mark.gpu
@pytest.mark.parametrize("kind", TRIALS, ids=["dynamic", "plus", "released", "rewards"])
def test_the_trial_passes_on_a_real_gpu(kind):
    assert run_trial_in_child(make_trial(device="cuda", **kind)) is None


@pytest.mark.parametrize(
    ("lost", "message"),
    [("_fused_sgd", "changed QGen"), ("aten.rand.", "a replayed step"), ("index_add_", "changed")],
)
@pytest.mark.slow
def test_the_trial_refuses_a_graph_that_loses_an_operator(lost, message):
    class Lossy(TracedGraph):
        def replay(self):
            self.trace.calls = [call for call in self.trace.calls if lost not in str(call[0])]
            super().replay()

    assert message in run_trial(make_trial(), lambda generator: Lossy())


@pytest.mark.slow
def test_an_error_in_the_child_is_told():
    assert run_trial_in_child(make_trial(device="cuda:99")).startswith(
        "the trial failed with GuessWhatError: device:"
    )


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import os; os.kill(os.getpid(), 9)", "because the trial's process ended with status -9"),
        ("import time; time.sleep(9)", "because the trial did not end within"),
        ("pass", "each step is replayed"),
    ],
)
@pytest.mark.slow
def test_auto_captures_only_after_a_trial_that_passed(monkeypatch, caplog, code, message):
    monkeypatch.setattr(cuda_graph, "TRIAL_COMMAND", (sys.executable, "-c", code))
    monkeypatch.setattr(cuda_graph, "TRIAL_TIMEOUT", 0.2 if "sleep" in code else 60)
    monkeypatch.setattr(cuda_graph, "CudaGraph", lambda generator: TracedGraph())
    monkeypatch.setattr(cuda_graph.pickle, "dumps", lambda trial: b"")
    caplog.set_level("INFO")
    with simulated_gpu():
        learner = make_learner("reinforce", CUDA, cuda_graph="auto")
        step = choose_step(learner, make_batch(8, CUDA), "rl")
    assert message in caplog.text
    assert isinstance(step, CapturedStep) == (code == "pass")


def test_auto_changes_nothing_on_a_cpu():
    learner = make_learner("reinforce", cuda_graph="auto")
    assert choose_step(learner, make_batch(8), "rl") == learner.step
    assert not learner.engine.fixed_shapes


@pytest.mark.slow
def test_runs_that_take_turns_learn_what_they_do_alone(device):
    def curves(at_once):
        rl = RLSettings(epochs=2, batch_size=8, cuda_graph=True)
        methods = ("reinforce", "parallel", "dynamic")
        trainers = {}

        def run(method):
            games = make_batch(28, device)
            settings = TrainerSettings(PAPER_METHODS[method], RULES, rl)
            trainers[method] = Trainer(make_players().to(device), settings, train=games, valid=games)
            yield from trainers[method].steps()

        interleave(map(run, methods), at_once, device)
        return [trainers[method].curve.epochs for method in methods]

    alone = curves(at_once=1)
    assert [len(epochs) for epochs in alone] == [3, 3, 3]
    torch.testing.assert_close(curves(at_once=2), alone, atol=1e-3, rtol=0)


def test_runs_take_turns_and_a_finished_one_makes_room():
    order = []

    def run(name, steps):
        for _ in range(steps):
            yield order.append(name)

    interleave([run("a", 1), run("b", 4), run("c", 2)], 2, torch.device("cpu"))
    assert "".join(order) == "abbcbcb"
