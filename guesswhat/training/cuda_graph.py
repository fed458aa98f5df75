"""Replay an RL step as a CUDA graph: one launch in place of thousands.

`rl.cuda_graph: auto` tries that first in a child process, since a capture that fails can leave CUDA unusable,
and one that goes wrong in silence spoils a run.
"""

import copy
import logging
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from guesswhat.config.settings import GameSettings, MethodSettings, RLSettings
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import pick_device
from guesswhat.game.batch import Batch
from guesswhat.game.fast.engine import FastEngine
from guesswhat.game.players import Players
from guesswhat.training.policy_gradient import Learner

WARM_UP = 3


class CudaGraph:
    def __init__(self, generator: torch.Generator) -> None:
        self.generator = generator
        # A stream of its own: graphs captured on one stream share cuBLAS's workspace, and cannot overlap.
        self.stream = torch.cuda.Stream(generator.device)

    @contextmanager
    def warming_up(self) -> Iterator[None]:
        outer = torch.cuda.current_stream(self.stream.device)
        self.stream.wait_stream(outer)
        with torch.cuda.stream(self.stream):
            yield
        outer.wait_stream(self.stream)

    def capture(self, step: Callable[[], Tensor]) -> tuple[Callable[[], None], Tensor]:
        """Record `step` without running it. Return what runs it, and where its result will be."""
        graph = torch.cuda.CUDAGraph()
        if torch.__version__ < "2.14":  # later versions find the generator themselves, and deprecate this
            graph.register_generator_state(self.generator)
        with torch.cuda.graph(graph, stream=self.stream):
            result = step()
        return graph.replay, result


class CapturedStep:
    """Stands in for `learner.step`, and learns the same. The learner must play in fixed shapes."""

    def __init__(self, learner: Learner, graph: CudaGraph) -> None:
        self.learner, self.graph, self.steps = learner, graph, 0

    def __call__(self, batch: Batch) -> Tensor:
        if len(batch.targets) != self.learner.settings.batch_size:  # the short end of an epoch
            return self.learner.step(batch)
        self.steps += 1
        if self.steps <= WARM_UP:  # real steps, in which the optimiser and the libraries set themselves up
            with self.graph.warming_up():
                return self.learner.step(batch)
        if self.steps == WARM_UP + 1:
            self.batch = batch.take(torch.arange(len(batch.targets), device=batch.targets.device))  # a copy
            self.replay, self.result = self.graph.capture(lambda: self.learner.step(self.batch))
        for kept, new in zip(_tensors(self.batch), _tensors(batch), strict=True):
            kept.copy_(new)
        self.replay()
        return self.result.clone()


def _tensors(batch: Batch) -> tuple[Tensor, ...]:
    return batch.features, *batch.objects, batch.targets, batch.noise_seeds


log = logging.getLogger(__name__)

REPLAYS, TOLERANCE = 3, 0.02  # the tolerance is a share of the update's length
CHILD, TIMEOUT = (sys.executable, "-m", __name__), 300


class Trial(NamedTuple):
    """What the child needs, all on the CPU."""

    players: Players
    games: Batch
    method: MethodSettings
    rules: GameSettings
    settings: RLSettings
    device: str
    vocabulary: Vocabulary | None = None


def choose_step(learner: Learner, games: Batch, name: str) -> Callable[[Batch], Tensor]:
    """Return the learner's step, captured if the settings ask for that and it can be."""
    device, settings = games.targets.device, learner.settings
    if device.type != "cuda" or not settings.cuda_graph:
        return learner.step
    if fault := _fault(learner, games):
        log.warning("%s: going on without a CUDA graph, which is slower, because %s", name, fault)
        return learner.step
    log.info("%s: each step is replayed as a CUDA graph", name)
    return CapturedStep(learner, CudaGraph(learner.generator))


def _fault(learner: Learner, games: Batch) -> str | None:
    engine, size, cpu = learner.engine, learner.settings.batch_size, torch.device("cpu")
    if not isinstance(engine, FastEngine):
        return "only the fast engine can be captured"
    if not learner.method.can_be_captured or engine.players.oracle.settings.plugins:
        return "a step with a plug-in or with `kl` cannot be captured"
    if learner.settings.cuda_graph is True:
        return None
    if len(games.targets) < size:
        return "an epoch has no full batch"
    rows = torch.arange((WARM_UP + REPLAYS) * size, device=games.targets.device) % len(games.targets)
    players, device = copy.deepcopy(engine.players).to(cpu), str(games.targets.device)
    games, settings = games.take(rows).to(cpu), (learner.method, engine.rules, learner.settings)
    return in_child(Trial(players, games, *settings, device, learner.reward.vocabulary))


def in_child(trial: Trial) -> str | None:
    """Return what went wrong in the trial, if anything."""
    try:
        done = subprocess.run(CHILD, input=pickle.dumps(trial), capture_output=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        return f"the trial did not end within {TIMEOUT} s"
    if not done.returncode:
        return None
    return done.stdout.decode().strip() or f"the trial's process ended with status {done.returncode}"


def compare(trial: Trial, graph: Callable[[torch.Generator], CudaGraph] = CudaGraph) -> str | None:
    """Take replayed and uncaptured steps side by side, and return how they differ, if they do."""
    device, settings = pick_device(trial.device), replace(trial.settings, cuda_graph=True)
    replayed, eager = (
        Learner(
            copy.deepcopy(trial.players).to(device), trial.method, trial.rules, settings, 0, trial.vocabulary
        )
        for _ in range(2)
    )
    step, games = CapturedStep(replayed, graph(replayed.generator)), trial.games.to(device)
    for start in range(0, len(games.targets), settings.batch_size):
        # Each pair of steps starts from one state. Otherwise rounding would soon change a drawn word.
        eager.load_state_dict(copy.deepcopy(replayed.state_dict()))
        for model, source in zip(eager.engine.players, replayed.engine.players, strict=True):
            model.load_state_dict(source.state_dict())
        before, batch = _learned(eager), games.take(slice(start, start + settings.batch_size))
        step(batch)
        eager.step(batch)
        ours, expected = _learned(replayed), _learned(eager)
        for name in before:
            if not (ours[name] - expected[name]).norm() <= TOLERANCE * (expected[name] - before[name]).norm():
                return f"a replayed step changed {name} otherwise than an uncaptured step"
        if not torch.equal(replayed.generator.get_state(), eager.generator.get_state()):
            return "a replayed step drew other random numbers than an uncaptured step"
    return None


@torch.no_grad()
def _learned(learner: Learner) -> dict[str, Tensor]:
    _, qgen, guesser = learner.engine.players
    parts = {
        "QGen": nn.utils.parameters_to_vector(qgen.parameters()),
        "the Guesser": nn.utils.parameters_to_vector(guesser.parameters()),
        "the baseline": learner.record,
    } | {f"the schedule's {name}": value for name, value in learner.schedule.state_dict().items()}
    return {name: value.double() for name, value in parts.items()}


def _main() -> None:
    try:
        fault = compare(pickle.load(sys.stdin.buffer))
    except Exception as error:  # whatever it is, the parent goes on without capture and shows it
        fault = f"the trial failed with {type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
    if fault:
        print(fault)
        sys.exit(1)


if __name__ == "__main__":
    _main()
