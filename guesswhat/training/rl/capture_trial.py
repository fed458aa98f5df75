"""Decide whether a run captures its step. `rl.cuda_graph: auto` tries it first, in a child process.

A capture that fails can leave CUDA unusable in its process, and one that goes wrong in silence spoils a run.
"""

import copy
import logging
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from guesswhat.config.settings import GameSettings, MethodSettings, RLSettings
from guesswhat.game.batch import Batch
from guesswhat.game.fast.engine import FastEngine
from guesswhat.game.players import Players
from guesswhat.runtime.device import pick_device
from guesswhat.training.rl.capture import WARM_UP, CapturedStep, CudaGraph
from guesswhat.training.rl.policy_gradient import Learner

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
    if not learner.method.can_be_captured:
        return "a step with a plug-in or with `kl` cannot be captured"
    if learner.settings.cuda_graph is True:
        return None
    if len(games.targets) < size:
        return "an epoch has no full batch"
    rows = torch.arange((WARM_UP + REPLAYS) * size, device=games.targets.device) % len(games.targets)
    players, device = copy.deepcopy(engine.players).to(cpu), str(games.targets.device)
    games, settings = games.take(rows).to(cpu), (learner.method, engine.rules, learner.settings)
    return in_child(Trial(players, games, *settings, device))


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
        Learner(copy.deepcopy(trial.players).to(device), trial.method, trial.rules, settings, 0)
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
