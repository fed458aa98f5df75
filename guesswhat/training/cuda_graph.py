"""Speed up an RL step by replaying it as a CUDA graph: one launch from Python instead of thousands.

A CUDA graph is a recording of the kernels that some code launches. *Capturing* makes the recording, and
*replaying* runs the same kernels on the same memory, with no Python. The trainer calls `choose_step`.

A capture that fails can leave CUDA unusable for the whole process, and a capture that is silently wrong would
spoil a run. So under `rl.cuda_graph: auto`, a child process first runs a *trial*: it checks that a few
replayed steps change the weights as ordinary steps do. The child runs this module as a script.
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
from guesswhat.training.policy_gradient import Learner, LearnerContext

log = logging.getLogger(__name__)

# Ordinary steps before the capture. They let the optimiser and CUDA's libraries do their lazy initialisation,
# which must not be recorded.
WARM_UP_STEPS = 3
TRIAL_REPLAYS = 3  # the replayed steps that a trial checks
TRIAL_TOLERANCE = 0.02  # how far a replayed update may be from the ordinary update, relative to its norm
TRIAL_COMMAND = (sys.executable, "-m", __name__)
TRIAL_TIMEOUT = 300  # seconds


def choose_step(learner: Learner, games: Batch, name: str) -> Callable[[Batch], Tensor]:
    """Return a `CapturedStep` if the settings ask for one and it is possible, and otherwise `learner.step`.

    `games` are the training games, and `name` is what the log calls the run.
    """
    if games.targets.device.type != "cuda" or not learner.settings.cuda_graph:
        return learner.step
    reason = _why_not_capture(learner, games)
    if reason:
        log.warning("%s: going on without a CUDA graph, which is slower, because %s", name, reason)
        return learner.step
    log.info("%s: each step is replayed as a CUDA graph", name)
    return CapturedStep(learner, CudaGraph(learner.generator))


class CudaGraph:
    """The calls into CUDA that a capture needs. Tests replace this class with a fake that runs on a CPU."""

    def __init__(self, generator: torch.Generator) -> None:
        self.generator = generator
        # Each graph gets its own stream. Graphs captured on the same stream would share cuBLAS's workspace,
        # so the graphs of several runs could not safely be replayed at the same time.
        self.stream = torch.cuda.Stream(generator.device)

    @contextmanager
    def warming_up(self) -> Iterator[None]:
        """Run the block on the graph's stream, as torch asks of the steps before a capture."""
        outer_stream = torch.cuda.current_stream(self.stream.device)
        self.stream.wait_stream(outer_stream)
        with torch.cuda.stream(self.stream):
            yield
        outer_stream.wait_stream(self.stream)

    def capture(self, step: Callable[[], Tensor]) -> tuple[Callable[[], None], Tensor]:
        """Record `step` without running it. Return a function that replays it, and the tensor it fills."""
        graph = torch.cuda.CUDAGraph()
        # Registering the generator makes each replay draw new random numbers. From 2.14, torch does this.
        if torch.__version__ < "2.14":
            graph.register_generator_state(self.generator)
        with torch.cuda.graph(graph, stream=self.stream):
            result = step()
        return graph.replay, result


class CapturedStep:
    """A drop-in replacement for `learner.step`: it warms up, captures one step, and from then on replays it.

    A graph has fixed shapes, so the learner's engine (the code that plays the games) must give its tensors
    the same shapes in every step, however long the dialogues are.
    """

    def __init__(self, learner: Learner, graph: CudaGraph) -> None:
        self.learner = learner
        self.graph = graph
        self.steps = 0  # counts only the steps on batches of the full size

    def __call__(self, batch: Batch) -> Tensor:
        # An epoch's last batch may be smaller than the graph's fixed shapes, so it takes an ordinary step.
        if len(batch.targets) != self.learner.settings.batch_size:
            return self.learner.step(batch)

        self.steps += 1
        if self.steps <= WARM_UP_STEPS:
            with self.graph.warming_up():
                return self.learner.step(batch)
        if self.steps == WARM_UP_STEPS + 1:
            all_rows = torch.arange(len(batch.targets), device=batch.targets.device)
            self.input = batch.take(all_rows)  # a copy, whose memory every replay will read
            self.replay, self.output = self.graph.capture(lambda: self.learner.step(self.input))

        # The graph reads only the memory that it was captured with, so the new batch is copied there.
        for destination, source in zip(_tensors(self.input), _tensors(batch), strict=True):
            destination.copy_(source)
        self.replay()
        return self.output.clone()  # the next replay overwrites the original


class GraphTrial(NamedTuple):
    """What the child process needs for a trial. All the tensors are on the CPU."""

    players: Players
    games: Batch
    method: MethodSettings
    rules: GameSettings
    settings: RLSettings
    device: str
    vocabulary: Vocabulary | None = None


def run_trial_in_child(trial: GraphTrial) -> str | None:
    """Call `run_trial` in a child process. Return what went wrong, or None if the trial passed."""
    try:
        child = subprocess.run(
            TRIAL_COMMAND, input=pickle.dumps(trial), capture_output=True, timeout=TRIAL_TIMEOUT
        )
    except subprocess.TimeoutExpired:
        return f"the trial did not end within {TRIAL_TIMEOUT} s"
    if child.returncode == 0:
        return None
    return child.stdout.decode().strip() or f"the trial's process ended with status {child.returncode}"


def run_trial(trial: GraphTrial, new_graph: Callable[[torch.Generator], CudaGraph] = CudaGraph) -> str | None:
    """Take replayed and ordinary steps side by side. Return how they differ, or None if they agree."""
    device = pick_device(trial.device)
    settings = replace(trial.settings, cuda_graph=True)

    def new_learner() -> Learner:
        players = copy.deepcopy(trial.players).to(device)
        return Learner(LearnerContext(players, trial.method, trial.rules, settings, 0, trial.vocabulary))

    replayed = new_learner()
    ordinary = new_learner()
    replayed_step = CapturedStep(replayed, new_graph(replayed.generator))
    games = trial.games.to(device)
    for start in range(0, len(games.targets), settings.batch_size):
        # Give both learners the same state before every step. Otherwise their small rounding differences
        # would add up until they drew different words, and their updates could no longer be compared.
        ordinary.load_state_dict(copy.deepcopy(replayed.state_dict()))
        for model, source in zip(ordinary.players, replayed.players, strict=True):
            model.load_state_dict(source.state_dict())
        before = _learned_values(ordinary)

        batch = games.take(slice(start, start + settings.batch_size))
        replayed_step(batch)
        ordinary.step(batch)

        actual = _learned_values(replayed)
        expected = _learned_values(ordinary)
        for name in before:
            error = (actual[name] - expected[name]).norm()
            update = (expected[name] - before[name]).norm()
            is_close = error <= TRIAL_TOLERANCE * update  # false for NaN too
            if not is_close:
                return f"a replayed step changed {name} otherwise than an uncaptured step"
        if not torch.equal(replayed.generator.get_state(), ordinary.generator.get_state()):
            return "a replayed step drew other random numbers than an uncaptured step"
    return None


def _why_not_capture(learner: Learner, games: Batch) -> str | None:
    """Return the reason why this learner's step should not be captured, or None if there is none."""
    if not isinstance(learner.engine, FastEngine):
        return "only the fast engine can be captured"
    if not learner.method.can_be_captured or learner.players.oracle.settings.plugins:
        return "a step with a plug-in, a `learner` or `kl` cannot be captured"
    if learner.settings.cuda_graph is True:  # `true` skips the trial that `auto` asks for
        return None
    batch_size = learner.settings.batch_size
    if len(games.targets) < batch_size:
        return "an epoch has no full batch"

    device = games.targets.device
    cpu = torch.device("cpu")
    games_needed = (WARM_UP_STEPS + TRIAL_REPLAYS) * batch_size
    rows = torch.arange(games_needed, device=device) % len(games.targets)  # too few games are repeated
    trial = GraphTrial(
        players=copy.deepcopy(learner.players).to(cpu),
        games=games.take(rows).to(cpu),
        method=learner.method,
        rules=learner.engine.rules,
        settings=learner.settings,
        device=str(device),
        vocabulary=learner.reward.vocabulary,
    )
    return run_trial_in_child(trial)


def _tensors(batch: Batch) -> list[Tensor]:
    return [batch.features, *batch.objects, batch.targets, batch.noise_seeds]


@torch.no_grad()
def _learned_values(learner: Learner) -> dict[str, Tensor]:
    """Return a copy of everything that a step learns. The keys name the parts in a failed trial's message."""
    values = {
        "QGen": nn.utils.parameters_to_vector(learner.players.qgen.parameters()),
        "the Guesser": nn.utils.parameters_to_vector(learner.players.guesser.parameters()),
        "the baseline": learner.baseline.totals,
    }
    for name, value in learner.schedule.state_dict().items():
        values[f"the schedule's {name}"] = value
    return {name: value.to(torch.double, copy=True) for name, value in values.items()}


def _main() -> None:
    """Be the child process: read a trial from stdin, and if it fails, print why and exit with 1."""
    try:
        failure = run_trial(pickle.load(sys.stdin.buffer))
    except Exception as error:  # whatever it is, the parent shows it and goes on without a graph
        first_line = str(error).strip().partition("\n")[0]
        failure = f"the trial failed with {type(error).__name__}: {first_line}"
    if failure:
        print(failure)
        sys.exit(1)


if __name__ == "__main__":
    _main()
