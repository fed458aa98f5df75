"""What a CUDA graph needs of the step, checked on the CPU too; and runs that share a device."""

from contextlib import nullcontext

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.workload import METHODS
from guesswhat.curve import Curve
from guesswhat.settings import RLSettings
from guesswhat.training.capture import WARM_UP, CapturedStep, stepper
from guesswhat.training.interleave import interleave
from guesswhat.training.policy_gradient import Learner
from guesswhat.training.rl import train_rl
from tests.tiny import RULES, make_batch, make_players


def tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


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
    return Learner(make_players().to(device), METHODS[method], RULES, settings, seed=0)


@pytest.mark.parametrize("method", METHODS)
def test_the_fixed_form_never_waits_for_the_host_and_the_compact_one_does(method):
    waits = {}
    for fixed in (True, False):
        learner, batch = make_learner(method, cuda_graph=fixed), make_batch(8)
        with Trace() as trace:
            learner.step(batch)
        waits[fixed] = trace.waits()
    assert waits[True] == set()
    assert waits[False]


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("method", ["parallel", "dynamic"])
def test_a_replayed_step_learns_what_the_step_itself_does(method, optimizer, device):
    eager, replayed = (make_learner(method, device, optimizer=optimizer) for _ in range(2))
    step = stepper(replayed) if device.type == "cuda" else CapturedStep(replayed, TracedGraph())
    games, start = make_batch(100, device), 0
    for size in [8] * (WARM_UP + 3) + [5, 8, 8]:  # with the short end of an epoch
        batch, start = games.take(slice(start, start + size)), start + size
        torch.testing.assert_close(step(batch), eager.step(batch), atol=1e-4, rtol=1e-4)
    assert step.steps == WARM_UP + 5
    torch.testing.assert_close(replayed.parameters, eager.parameters, atol=1e-4, rtol=1e-4)


def test_runs_that_take_turns_learn_what_they_do_alone(device):
    def curves(at_once):
        settings = RLSettings(epochs=2, batch_size=8, cuda_graph=True)
        curves = {method: Curve() for method in ("reinforce", "parallel", "dynamic")}

        def run(method):
            games = make_batch(28, device)
            yield from train_rl(
                make_players().to(device), games, games, METHODS[method], RULES, settings, 0, curves[method]
            )

        interleave(map(run, curves), at_once, device)
        return [curve.epochs for curve in curves.values()]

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
