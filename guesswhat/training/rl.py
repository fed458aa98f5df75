"""One run of reinforcement learning: epochs of self-play, keeping the one that is best on validation."""

import logging
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from guesswhat.checkpoints import Checkpoints
from guesswhat.curve import Curve
from guesswhat.data.features import Features
from guesswhat.data.games import Games
from guesswhat.errors import GuessWhatError
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.engine import Engine
from guesswhat.selfplay.players import Players
from guesswhat.settings import GameSettings, MethodSettings, RLSettings, settings_of
from guesswhat.tempering import Dynamic
from guesswhat.training.best import Best
from guesswhat.training.capture import stepper
from guesswhat.training.plus import new_learner
from guesswhat.training.policy_gradient import MEASURES, Learner

log = logging.getLogger(__name__)

_GPU_CHECK = 100  # steps
_PROGRESS = "%s, epoch %d of %d, %.0f s: validation %.2f%%, training %.2f%%, %.1f questions, entropy %.3f"


def one_game_a_picture(games: Games, features: Features, device: torch.device) -> Batch:
    _, first = np.unique(games.picture_ids.numpy(), return_index=True)
    return Batch.of(games, features, device).take(torch.from_numpy(first).to(device))


def new_epoch(pictures: Batch, generator: torch.Generator) -> Batch:
    """Return each picture once, in a random order and with a random target."""
    order = torch.randperm(len(pictures.targets), generator=generator).to(pictures.targets.device)
    epoch = pictures.take(order)
    targets = torch.multinomial(epoch.objects.present.cpu().float(), 1, generator=generator)[:, 0]
    return epoch._replace(targets=targets.to(order.device))


def train_rl(
    players: Players,
    pictures: Batch,
    valid: Batch,
    method: MethodSettings,
    rules: GameSettings,
    settings: RLSettings,
    seed: int,
    curve: Curve,
    name: str = "rl",
    checkpoints: Checkpoints | None = None,
) -> Iterator[None]:
    """Train QGen and the Guesser in place, filling in `curve`, and leave them at their best epoch.

    Yields after each step, so that several runs can take turns.
    Epoch 0 of the curve is the supervised agent. It is no candidate: if RL does harm, the result shows it.
    """
    began = time.perf_counter()
    # The games have a generator of their own, so that at one seed every method trains on the same games.
    generator = torch.Generator().manual_seed(seed)
    settings = settings_of(method, settings)
    learner = new_learner(
        players, method, rules, settings, int(torch.randint(2**62, (), generator=generator))
    )
    judge, best = Engine(players, rules), Best(players.qgen, players.guesser)

    def validate() -> float:
        return 100 * int(judge.play(valid).won.sum()) / len(valid.targets)

    checkpoints = checkpoints or Checkpoints()
    if saved := checkpoints.load("training"):
        curve.epochs, curve.temperatures = saved["curve"]["epochs"], saved["curve"]["temperatures"]
        best.load_state_dict(saved["weights"])
        learner.load_state_dict(saved["learner"])
        generator.set_state(saved["games"])
        log.info("%s: going on after epoch %d", name, len(curve.epochs) - 1)
    else:
        curve.epochs.append({"epoch": 0, "games": 0, "valid_success": validate()})
    step = stepper(learner)
    for epoch in range(len(curve.epochs), settings.epochs + 1):
        # What the Oracle remembers was rounded in other batches; an epoch must not depend on those.
        learner.engine.answerer.forget()
        judge.answerer.forget()
        measures = yield from _learn(learner, step, new_epoch(pictures, generator), f"{name}, epoch {epoch}")
        played, success = epoch * len(pictures.targets) * learner.schedule.plays, validate()
        curve.epochs.append({"epoch": epoch, "games": played, "valid_success": success} | measures)
        if isinstance(schedule := learner.schedule, Dynamic):
            mean = (schedule.taus * schedule.counts).sum() / schedule.counts.sum()
            curve.epochs[-1] |= {"mean_tau": float(mean), "highest_tau": float(schedule.taus.max())}
            curve.temperatures = schedule.taus.tolist()
        best.offer(success, epoch)
        state = {"curve": asdict(curve), "weights": best.state_dict(), "learner": learner.state_dict()}
        checkpoints.save("training", state | {"games": generator.get_state()})
        figures = time.perf_counter() - began, success, *map(measures.get, MEASURES[:3])
        log.info(_PROGRESS, name, epoch, settings.epochs, *figures)
    best.restore()
    curve.best_epoch = best.epoch


def _learn(
    learner: Learner, step: Callable[[Batch], Tensor], games: Batch, where: str
) -> Generator[None, None, dict[str, float]]:
    """Take one pass over the games, yielding after each step, and return the mean of the MEASURES."""
    if learner.settings.reset_baseline:
        learner.record.zero_()
    count, size, steps = len(games.targets), learner.settings.batch_size, []
    for start in range(0, count, size):
        steps.append(step(games.take(slice(start, start + size))) * min(size, count - start))
        # Looking waits for the GPU, so there it is done seldom.
        if (not steps[-1].is_cuda or len(steps) % _GPU_CHECK == 0) and not steps[-1].isfinite().all():
            break
        yield
    _check_finite(steps, learner, where)
    return dict(zip(MEASURES, (torch.stack(steps).sum(0) / count).tolist(), strict=True))


def _check_finite(steps: list[Tensor], learner: Learner, where: str) -> None:
    advice = "lower rl.lr or rl.guesser_lr"
    if len(bad := (~torch.stack(steps).isfinite()).any(1).nonzero()):
        raise GuessWhatError(f"{where}, step {int(bad[0]) + 1}: the loss is not finite; {advice}")
    if not all(weights.isfinite().all() for weights in learner.parameters):
        raise GuessWhatError(f"{where}, step {len(steps)}: the weights are not finite; {advice}")
