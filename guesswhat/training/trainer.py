"""One run of reinforcement learning (RL): epochs of self-play, with validation between them.

    trainer = Trainer(players, TrainerSettings(method, rules, rl, seed), train=train, valid=valid)
    curve = trainer.run()

The *players* are three pretrained models: QGen asks, the Oracle answers, and the Guesser picks an object. RL
trains QGen and the Guesser. An *epoch* plays each training picture once, with a target drawn at random.

This file has the loop over epochs, validation and checkpoints. How a batch of games changes the weights is up
to the `Learner` of policy_gradient.py. stages/rl.py runs a `Trainer` for each method and seed.
"""

import copy
import logging
import math
import time
from collections.abc import Generator, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import (
    GameSettings,
    MethodSettings,
    RLSettings,
    rl_settings_of,
    rules_of,
    shifted_seed,
)
from guesswhat.data.features import Features
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import STEPS_BETWEEN_LOSS_CHECKS, describe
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
from guesswhat.training import collapse, runaway
from guesswhat.training.best import BestWeights
from guesswhat.training.cuda_graph import choose_step
from guesswhat.training.learners import new_learner
from guesswhat.training.likely_cause import likely_cause
from guesswhat.training.policy_gradient import MEASURES

log = logging.getLogger(__name__)

# QGen's entropy before RL is estimated from this many first training games, in which it has barely changed.
FIRST_GAMES = 256


@dataclass(frozen=True)
class TrainerSettings:
    """The settings of one run. The first three are parts of params.yaml."""

    method: MethodSettings  # one entry of `methods`: the temperatures, and any change to the paper's update
    rules: GameSettings  # the section `game`: how long a dialogue may be, and so on
    rl: RLSettings  # the section `rl`: epochs, batch size and optimiser. The method may override these
    seed: int = 0


class Trainer:
    """Trains QGen and the Guesser in place, and leaves them with the weights of their best epoch.

    The best epoch has the highest validation reward, which for the paper's methods is the success rate.
    `curve` has a row of measures for each epoch that was validated, which by default is every epoch. Its
    row 0 describes the players before RL. That row cannot be the best epoch, so if RL does harm, the result
    shows it.
    """

    def __init__(
        self,
        players: Players,
        settings: TrainerSettings,
        *,
        train: Batch,
        valid: Batch,
        checkpoints: Checkpoints | None = None,
        vocabulary: Vocabulary | None = None,
        name: str = "rl",
        published: Mapping[int, float] | None = None,
        earlier_games: int = 0,
    ) -> None:
        """Set the run up. Then resume from the newest checkpoint, or else validate the players as they are.

        `train` has one game for each training picture; see `one_game_per_picture`.
        `checkpoints` is where the state is saved after each validation. By default it is not saved.
        `vocabulary` is needed only by a method with a reward of its own.
        `name` is what the log and the errors call this run.
        `published` is the paper's validation success by epoch, which the log shows for comparison.
        `earlier_games` is the number of dialogues that QGen was fine-tuned on. The curve counts on from it.
        """
        self.method = settings.method
        self.rl = rl_settings_of(settings.method, settings.rl)  # with the method's overrides
        self.train = train
        self.valid = valid
        self.checkpoints = checkpoints or Checkpoints()
        self.name = name
        self.published = published or {}
        self._began = time.perf_counter()

        # The order of the games and their targets come from a generator that nothing else draws from.
        # So at one seed, every method trains on the same games, unless its `reseed` asks for others.
        self._games_generator = torch.Generator().manual_seed(shifted_seed(settings.seed, self.method.reseed))
        self._sampling_seed = int(torch.randint(2**62, (), generator=self._games_generator))
        seed_globals(self._sampling_seed)  # a user's schedule, loss or reward may use the global generators

        rules = rules_of(settings.method, settings.rules)  # with the method's own rules of decoding
        self.learner = new_learner(
            players, self.method, rules, self.rl, seed=self._sampling_seed, vocabulary=vocabulary
        )
        self._validation_engine = new_engine(players, rules)  # an engine plays batches of games
        self._best = BestWeights(players.qgen, players.guesser)
        self.curve = Curve()

        log.info("%s: training on %s", name, describe(train.targets.device))
        saved = self.checkpoints.load("training")
        if saved:
            self.load_state_dict(saved)
            log.info("%s: going on after epoch %d", name, self.epochs_done)
        else:
            scores = validate(self._validation_engine, self.learner.reward, valid)
            self.curve.epochs.append({"epoch": 0, "games": earlier_games} | scores)
        self._step = choose_step(self.learner, train, name)  # `learner.step`, or a faster replay of it

    @property
    def epochs_done(self) -> int:
        """The number of the last epoch that was validated."""
        return int(self.curve.epochs[-1]["epoch"])

    def run(self) -> Curve:
        """Train to the end, and return the curve."""
        for _ in self.steps():
            pass
        return self.curve

    def steps(self) -> Iterator[None]:
        """Train to the end, and yield after each update, so that several runs can take turns on one GPU."""
        countdown = Countdown(self.rl.epochs, self.epochs_done)
        while self.epochs_done < self.rl.epochs:
            yield from self.steps_until_validation()
            self.checkpoints.save("training", self.state_dict())
            self._log_epoch(time_left=countdown.left(self.epochs_done))
            self._warn_of_runaway_entropy()
            self._warn_of_collapse()
        self._warn_of_final_fall()
        self._best.restore()
        self.curve.best_epoch = self._best.epoch

    def steps_until_validation(self) -> Iterator[None]:
        """Train for `rl.validate_every` epochs, and yield after each update. Then validate.

        The curve gets one new row. Its training measures are those of the last of these epochs.
        """
        last_epoch = min(self.epochs_done + (self.rl.validate_every or 1), self.rl.epochs)
        for epoch in range(self.epochs_done + 1, last_epoch + 1):
            step_sums = yield from self._train_epoch(epoch)

        # Cached results affect rounding, and a resumed run has none. Clearing them makes both runs identical.
        self._validation_engine.clear_caches()
        scores = validate(self._validation_engine, self.learner.reward, self.valid)
        self._add_to_curve(last_epoch, scores, step_sums)
        self._best.keep_if_best(merit(scores), last_epoch)  # by the method's own reward, or else by success

    def _train_epoch(self, epoch: int) -> Generator[None, None, list[Tensor]]:
        """Train for one epoch, and yield after each update. Return each step's sums of the MEASURES."""
        self.learner.begin_epoch()
        epoch_seed = self._sampling_seed + epoch
        seed_globals(epoch_seed)
        # With `game.oracle_noise`, a game's noise seed decides which answers are flipped. Mixing in the
        # epoch's seed flips different answers in each epoch.
        games = self.train._replace(noise_seeds=mix(self.train.noise_seeds, epoch_seed))

        step_sums = []  # for each step, the MEASURES summed over its games
        for step, batch in enumerate(shuffled_batches(games, self.rl.batch_size, self._games_generator), 1):
            self.learner.schedule.progress = self._progress(epoch, step)
            measures = self._step(batch)
            step_sums.append(measures * len(batch.targets))
            # Reading from a GPU forces a synchronisation, so there the loss is checked only now and then.
            should_check = not measures.is_cuda or step % STEPS_BETWEEN_LOSS_CHECKS == 0
            if should_check and not step_sums[-1].isfinite().all():
                break  # `_check_finite` raises the error
            yield
        self._check_finite(step_sums, epoch)

        # Row 0 has no entropy yet, since only training measures it. Fill it in from the first steps.
        if epoch == 1:
            first_steps = step_sums[: math.ceil(FIRST_GAMES / self.rl.batch_size)]
            self.curve.epochs[0]["entropy"] = self._mean_measures(first_steps)["entropy"]
        return step_sums

    def state_dict(self) -> dict[str, Any]:
        """Return all that the next epoch depends on, weights included. Call it right after a validation."""
        return {
            "curve": asdict(self.curve),
            "weights": self._best.state_dict(),
            "learner": self.learner.state_dict(),
            "games": self._games_generator.get_state(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take over the state of a run with the same settings. Call it before the first step."""
        self.curve = Curve(**copy.deepcopy(state["curve"]))
        self._best.load_state_dict(state["weights"])
        self.learner.load_state_dict(state["learner"])
        self._games_generator.set_state(state["games"])

    def _progress(self, epoch: int, step: int) -> float:
        """Return how far the run is, from 0 at its first step to 1 at its last. Arguments count from 1."""
        steps_per_epoch = math.ceil(len(self.train.targets) / self.rl.batch_size)
        steps_done = (epoch - 1) * steps_per_epoch + step - 1
        return steps_done / max(1, self.rl.epochs * steps_per_epoch - 1)

    def _check_finite(self, step_sums: list[Tensor], epoch: int) -> None:
        """Raise an error that names the step, if the run has diverged in this epoch."""
        where = f"{self.name}, epoch {epoch}"
        advice = "lower rl.lr or rl.guesser_lr, in the entry if it has its own"
        is_finite = torch.stack(step_sums).isfinite().all(1)  # [steps]
        if not is_finite.all():
            first_bad_step = is_finite.tolist().index(False) + 1
            raise GuessWhatError(f"{where}, step {first_bad_step}: the loss is not finite; {advice}")
        if not torch.stack([weights.isfinite().all() for weights in self.learner.parameters]).all():
            raise GuessWhatError(f"{where}, step {len(step_sums)}: the weights are not finite; {advice}")

    def _add_to_curve(self, epoch: int, scores: dict[str, float], step_sums: list[Tensor]) -> None:
        """Add the epoch's row: its validation `scores`, and the means of its training measures."""
        games_played = epoch * len(self.train.targets) * self.learner.plays
        games_played += self.learner.further_dialogues + int(self.curve.epochs[0]["games"])
        row = {"epoch": epoch, "games": games_played} | scores | self._mean_measures(step_sums)
        schedule = self.learner.schedule
        if isinstance(schedule, Dynamic):
            # Dynamic-TPG has a temperature for each word of the vocabulary, and they change during training.
            # Their mean is weighted by how often each word has been said.
            row["mean_tau"] = float((schedule.taus * schedule.counts).sum() / schedule.counts.sum())
            row["highest_tau"] = float(schedule.taus.max())
            self.curve.temperatures = schedule.taus.tolist()
        logged = self.learner.logged.means()
        row |= {name: value for name, value in logged.items() if math.isfinite(value)}  # JSON has no NaN
        self.curve.epochs.append(row)

    def _mean_measures(self, step_sums: list[Tensor]) -> dict[str, float]:
        """Return the mean of each of the MEASURES over the games of these steps, which begin an epoch."""
        # The `min` allows for an epoch's last batch, which may be short.
        games = min(len(self.train.targets), self.rl.batch_size * len(step_sums))
        means = torch.stack(step_sums).sum(0) / games
        measures = dict(zip(MEASURES, means.tolist(), strict=True))
        if not self.method.has_reward:
            del measures["train_reward"]  # the paper's reward is the success, which is there already
        return measures

    def _log_epoch(self, time_left: str) -> None:
        """Log the newest row of the curve."""
        epoch = self.epochs_done
        row = self.curve.epochs[-1]
        seconds = time.perf_counter() - self._began
        validation = f"{row['valid_success']:.2f}%"
        if epoch in self.published:
            validation += f" (published: {self.published[epoch]:.2f}%)"
        if self.method.has_reward:
            validation += f", reward {row['valid_reward']:.3f}"
        log.info(
            f"{self.name}, epoch {epoch} of {self.rl.epochs}, {seconds:.0f} s: validation {validation}, "
            f"training {row['train_success']:.2f}%, {row['train_questions']:.1f} questions, "
            f"entropy {row['entropy']:.3f}; {time_left} left"
        )

    def _warn_of_runaway_entropy(self) -> None:
        """Warn once, in the epoch in which QGen's words have become far more random than at the start."""
        rise = runaway.find_runaway(self.curve.epochs)
        if rise and rise.epoch == self.epochs_done:
            cause = likely_cause(self.method, self.rl.tempering, is_runaway=True)
            log.warning(
                f"{self.name}: QGen's entropy is running away: from {rise.start:.2f} nats per word "
                f"at the start to {rise.peak:.2f} in epoch {rise.epoch}. {cause}"
            )

    def _warn_of_collapse(self) -> None:
        """Warn once, in the epoch in which QGen has become almost deterministic and wins far fewer games."""
        fall = collapse.find_collapse(self.curve.epochs)
        if fall and fall.epoch == self.epochs_done:
            cause = likely_cause(self.method, self.rl.tempering, is_runaway=False)
            log.warning(
                f"{self.name}: the run has collapsed. In epoch {fall.epoch}, QGen's entropy is down to "
                f"{self.curve.epochs[-1]['entropy']:.2f}, and validation success has fallen from "
                f"{fall.best_success:.1f}% to {fall.success:.1f}%. {cause}"
            )

    def _warn_of_final_fall(self) -> None:
        """Warn if the run ends far below its best epoch, which the test of that epoch will not show."""
        fall = collapse.find_final_fall(self.curve.epochs)
        if fall:
            log.warning(
                f"{self.name}: validation success ended at {fall.success:.1f}%, far below the "
                f"{fall.best_success:.1f}% of epoch {self._best.epoch}. That epoch's weights are kept."
            )


def one_game_per_picture(games: Games, features: Features, device: torch.device) -> Batch:
    """Return the training set of RL: each picture once, since RL needs no recorded dialogue or target."""
    rows = games.one_row_per_picture()
    picture_ids = games.picture_ids[rows]
    batch = Batch(
        features=features.of(picture_ids),
        objects=games.objects_with_crops(rows),
        targets=games.targets[rows],
        noise_seeds=picture_ids,  # any number that differs from game to game would do
    )
    return batch.to(device)


def shuffled_batches(games: Batch, batch_size: int, generator: torch.Generator) -> Iterator[Batch]:
    """Yield the batches of one epoch: each game once, in a random order, and with a new random target."""
    device = games.targets.device
    order = torch.randperm(len(games.targets), generator=generator)
    is_object = games.objects.present.cpu()[order]  # [games, objects]; false on padding
    targets = torch.multinomial(is_object.float(), 1, generator=generator)[:, 0]  # uniform over the objects
    order = order.to(device)
    targets = targets.to(device)
    for start in range(0, len(order), batch_size):
        part = slice(start, start + batch_size)
        yield games.take(order[part])._replace(targets=targets[part])


def validate(engine: Engine, reward: Reward, games: Batch) -> dict[str, float]:
    """Play the games with greedy decoding, and return the success rate in percent.

    If the method has a reward other than the paper's, the scores include the mean of that reward too.
    """
    won = []
    rewards = []
    for start in range(0, len(games.targets), engine.batch_size):
        batch = games.take(slice(start, start + engine.batch_size))
        rollout = engine.play(batch)
        won.append(rollout.won)
        rewards.append(reward.returns(engine, batch, rollout)[:, 0])  # the return from the first turn on
    scores = {"valid_success": 100 * int(torch.cat(won).sum()) / len(games.targets)}
    if reward.method.has_reward:
        scores["valid_reward"] = float(torch.cat(rewards).mean())
    return scores
