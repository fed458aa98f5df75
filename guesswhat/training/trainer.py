"""One run of reinforcement learning: epochs of self-play, keeping the one that is best on validation."""

import logging
import math
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import (
    GameSettings,
    MethodSettings,
    RLSettings,
    rules_of,
    settings_of,
    shifted,
)
from guesswhat.data.features import Features
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import GPU_CHECK, describe
from guesswhat.game.batch import Batch
from guesswhat.game.engine import Engine
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.noise import mix
from guesswhat.game.players import Players
from guesswhat.game.rewards import Reward
from guesswhat.models.seeding import seed_globals
from guesswhat.progress import Countdown
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.curve import Curve, merit
from guesswhat.tempering import Dynamic
from guesswhat.training.best import Best
from guesswhat.training.cuda_graph import choose_step
from guesswhat.training.policy_gradient import MEASURES, Learner
from guesswhat.training.runaway import find_runaway, likely_cause

log = logging.getLogger(__name__)

_FIRST_GAMES = 256  # their entropy is the start that later epochs are held against
_PROGRESS = (
    "%s, epoch %d of %d, %.0f s: validation %s, training %.2f%%, %.1f questions, entropy %.3f; %s left"
)
_RUNAWAY = "%s: QGen's entropy is running away: from %.2f nats a word at the start to %.2f in epoch %d. %s"


def one_game_a_picture(games: Games, features: Features, device: torch.device) -> Batch:
    first = torch.from_numpy(np.unique(games.picture_ids.numpy(), return_index=True)[1])
    vectors = features.of(games.picture_ids[first])
    return Batch(vectors, games.seen(first), games.targets[first], games.picture_ids[first]).to(device)


def new_epoch(pictures: Batch, size: int, generator: torch.Generator) -> Iterator[Batch]:
    """Yield batches with each picture once, in a random order and with a random target."""
    order, device = torch.randperm(len(pictures.targets), generator=generator), pictures.targets.device
    targets = torch.multinomial(pictures.objects.present.cpu()[order].float(), 1, generator=generator)[:, 0]
    for rows, own in zip(order.to(device).split(size), targets.to(device).split(size), strict=True):
        yield pictures.take(rows)._replace(targets=own)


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
    published: Mapping[int, float] | None = None,
    vocabulary: Vocabulary | None = None,
) -> Iterator[None]:
    """Train QGen and the Guesser in place, filling in `curve`, and leave them at their best epoch.

    That is the one with the highest validation reward, which for the paper's methods is success.
    Yields after each step, so that several runs can take turns.
    Epoch 0 of the curve is the supervised agent. It is no candidate: if RL does harm, the result shows it.
    The log shows the `published` validation success of each epoch beside ours.
    """
    began = time.perf_counter()
    # The games have a generator of their own, so that at one seed every method trains on the same games.
    generator = torch.Generator().manual_seed(shifted(seed, method.reseed))
    settings, rules = settings_of(method, settings), rules_of(method, rules)
    sampling_seed = int(torch.randint(2**62, (), generator=generator))
    seed_globals(sampling_seed)
    learner = Learner(players, method, rules, settings, sampling_seed, vocabulary)
    validator, best = new_engine(players, rules), Best(players.qgen, players.guesser)

    log.info("%s: training on %s", name, describe(pictures.targets.device))
    checkpoints = checkpoints or Checkpoints()
    if saved := checkpoints.load("training"):
        curve.epochs, curve.temperatures = saved["curve"]["epochs"], saved["curve"]["temperatures"]
        best.load_state_dict(saved["weights"])
        learner.load_state_dict(saved["learner"])
        generator.set_state(saved["games"])
        log.info("%s: going on after epoch %d", name, len(curve.epochs) - 1)
    else:
        curve.epochs.append({"epoch": 0, "games": 0} | _validate(validator, learner.reward, valid))
    step = choose_step(learner, pictures, name)
    countdown = Countdown(settings.epochs, len(curve.epochs) - 1)
    for epoch in range(len(curve.epochs), settings.epochs + 1):
        learner.engine.clear_caches()  # or a run that was resumed here would round otherwise
        validator.clear_caches()
        seed_globals(sampling_seed + epoch)
        noise_seeds = mix(pictures.noise_seeds, sampling_seed + epoch)
        batches = new_epoch(pictures._replace(noise_seeds=noise_seeds), settings.batch_size, generator)
        first, measures = yield from _learn(learner, step, batches, len(pictures.targets), name, epoch)
        if epoch == 1:
            curve.epochs[0]["entropy"] = first["entropy"]
        played, scores = (
            epoch * len(pictures.targets) * learner.plays,
            _validate(validator, learner.reward, valid),
        )
        curve.epochs.append({"epoch": epoch, "games": played} | scores | measures)
        if isinstance(schedule := learner.schedule, Dynamic):
            mean = (schedule.taus * schedule.counts).sum() / schedule.counts.sum()
            curve.epochs[-1] |= {"mean_tau": float(mean), "highest_tau": float(schedule.taus.max())}
            curve.temperatures = schedule.taus.tolist()
        best.offer(merit(scores), epoch)
        state = {"curve": asdict(curve), "weights": best.state_dict(), "learner": learner.state_dict()}
        checkpoints.save("training", state | {"games": generator.get_state()})
        theirs = f" (published: {published[epoch]:.2f}%)" if published and epoch in published else ""
        reward = f", reward {scores['valid_reward']:.3f}" if method.has_reward else ""
        figures = (
            time.perf_counter() - began,
            f"{scores['valid_success']:.2f}%{theirs}{reward}",
            *map(measures.get, MEASURES[:3]),
        )
        log.info(_PROGRESS, name, epoch, settings.epochs, *figures, countdown.left(epoch))
        if (runaway := find_runaway(curve.epochs)) and runaway.epoch == epoch:
            cause = likely_cause(method, settings.tempering)
            log.warning(_RUNAWAY, name, runaway.start, runaway.peak, epoch, cause)
    best.restore()
    curve.best_epoch = best.epoch


def _validate(engine: Engine, reward: Reward, valid: Batch) -> dict[str, float]:
    count, won, earned = len(valid.targets), [], []
    for start in range(0, count, engine.games):
        played = engine.play(part := valid.take(slice(start, start + engine.games)))
        won.append(played.won)
        earned.append(reward.returns(engine, part, played)[:, 0])
    scores = {"valid_success": 100 * int(torch.cat(won).sum()) / count}
    return scores | ({"valid_reward": float(torch.cat(earned).mean())} if reward.method.has_reward else {})


def _learn(
    learner: Learner,
    step: Callable[[Batch], Tensor],
    batches: Iterator[Batch],
    count: int,
    name: str,
    epoch: int,
) -> Generator[None, None, tuple[dict[str, float], dict[str, float]]]:
    """Take one pass over `count` games, yielding after each step.

    Return the means of the MEASURES over the first games, and over all.
    """
    if learner.settings.reset_baseline:
        learner.record.zero_()
    size, steps = learner.settings.batch_size, []
    an_epoch = math.ceil(count / size)
    for done, batch in enumerate(batches, (epoch - 1) * an_epoch):
        learner.schedule.progress = done / max(1, learner.settings.epochs * an_epoch - 1)
        steps.append(step(batch) * len(batch.targets))
        if (not steps[-1].is_cuda or len(steps) % GPU_CHECK == 0) and not steps[-1].isfinite().all():
            break
        yield
    _check_finite(steps, learner, f"{name}, epoch {epoch}")

    def mean(taken: list[Tensor]) -> dict[str, float]:
        means = torch.stack(taken).sum(0) / min(count, size * len(taken))
        found = dict(zip(MEASURES, means.tolist(), strict=True))
        if not learner.method.has_reward:
            del found["train_reward"]  # it is the success
        return found

    return mean(steps[: math.ceil(_FIRST_GAMES / size)]), mean(steps)


def _check_finite(steps: list[Tensor], learner: Learner, where: str) -> None:
    advice = "lower rl.lr or rl.guesser_lr, in the entry if it has its own"
    if len(bad := (~torch.stack(steps).isfinite()).any(1).nonzero()):
        raise GuessWhatError(f"{where}, step {int(bad[0]) + 1}: the loss is not finite; {advice}")
    if not torch.stack([weights.isfinite().all() for weights in learner.parameters]).all():
        raise GuessWhatError(f"{where}, step {len(steps)}: the weights are not finite; {advice}")
