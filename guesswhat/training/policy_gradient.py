"""One policy-gradient update of QGen and the Guesser (section 4.2 of Zhao & Tresp 2018).

QGen asks questions about a picture, word by word. The Oracle, which is not trained here, answers them. The
Guesser then picks an object, and the game is won if that is the target. `Trainer` (trainer.py) calls
`Learner.step` once for each batch of games.

A *method* is one entry under `methods` in params.yaml. The paper's four methods share this update. They
differ only in their *schedule*, the rule that gives the temperature at which each word is drawn:

    REINFORCE      always 1
    Single-TPG     one fixed temperature
    Parallel-TPG   several fixed temperatures, with each game played once at each
    Dynamic-TPG    a temperature for each word, which is higher if QGen has often said its likeliest next word

Comments on "the authors' code" mean the code released with the paper, which differs from the paper's text in
ways that settings can reproduce (see docs/method.md). A *plug-in* is a user's own schedule, loss or reward.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from guesswhat.config.plugins import build
from guesswhat.config.settings import (
    DynamicSettings,
    GameSettings,
    MethodSettings,
    ParallelSettings,
    RLSettings,
    SingleSettings,
)
from guesswhat.data.tensors import append_answers
from guesswhat.data.vocabulary import PAD, Vocabulary
from guesswhat.game.batch import Batch
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.players import Players
from guesswhat.game.rewards import Reward
from guesswhat.game.rollout import Rollout, Sampler, TemperedSampler
from guesswhat.models.guesser import BeliefGuesser
from guesswhat.tempering import Dynamic, Parallel, Schedule, Single, policy_loss
from guesswhat.training.advantages import Baseline
from guesswhat.training.losses import QGenLoss, belief_loss

# The names of the numbers that `Learner.step` returns, in their order.
MEASURES = ("train_success", "train_questions", "entropy", "loss", "train_reward")


class Learner:
    """Updates QGen and the Guesser in place, from games that they play themselves."""

    def __init__(
        self,
        players: Players,
        method: MethodSettings,
        rules: GameSettings,
        settings: RLSettings,
        seed: int,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        """Set up the reward, the baseline, the loss, the sampler and the optimiser of one method.

        `seed` seeds the drawing of words and guesses. `vocabulary` is needed only if the method has a reward
        other than the paper's.
        """
        device = players.qgen.output.weight.device
        # A method may override how often the Oracle's answers are flipped in training.
        if method.oracle_noise is not None:
            rules = replace(rules, oracle_noise=method.oracle_noise)
        self.players = players
        self.method = method
        self.settings = settings

        # The learning signal.
        self.reward = Reward(method, vocabulary)
        self.baseline = Baseline(method, rules.max_questions, settings.lagged_baseline, device)
        self.schedule = new_schedule(method, players.qgen.sizes.words, device)
        if not settings.tempering:
            # As in the authors' code: each game is played as often as before, but always at temperature 1.
            self.schedule = Parallel([1.0] * self.schedule.plays, device)
        self.qgen_loss = QGenLoss(method, players, self.schedule)

        # How the games are played. The sampler draws words and guesses, and the engine runs the game loop.
        # One update plays each game once at each of the schedule's temperatures, times `method.plays`.
        self.plays = self.schedule.plays * method.plays
        dialogues = settings.batch_size * self.plays
        self.taus = None  # if the loss needs it, the sampler writes each word's temperature here
        if self.qgen_loss.needs_logits:
            # A bidirectional QGen draws words in two directions, so its turns have twice the words.
            words_per_turn = players.qgen.directions * rules.max_words
            self.taus = torch.ones(dialogues, rules.max_questions, words_per_turn, device=device)
        self.generator = torch.Generator(device).manual_seed(seed)
        self.sampler: Sampler = TemperedSampler(
            self.schedule,
            self.generator,
            guess_tau=1.0 if settings.guess == "sample" else 0.0,  # 0 takes the likeliest object
            taus=self.taus,
            is_plugin="schedule" in method.plugins,
        )
        self.engine = new_engine(players, rules, dialogues, rl=settings)

        # What is trained.
        self.parameters = [*players.qgen.parameters(), *players.guesser.parameters()]
        self.optimizer = _new_optimizer(players, settings)

    def begin_epoch(self) -> None:
        """Prepare for a new pass over the training games."""
        # Cached results affect rounding. A resumed run starts its epoch with empty caches, so every epoch
        # does, and resuming changes no bit of the result.
        self.engine.clear_caches()
        if self.settings.reset_baseline:
            self.baseline.reset()

    def step(self, batch: Batch) -> Tensor:
        """Play one batch of games, update the weights, and return the batch's means of the MEASURES.

        The result stays a tensor, because reading a number from a GPU would force a synchronisation.
        """
        # 1. Rollout. Each game is played `plays` times, giving as many dialogues in neighbouring rows.
        games = len(batch.targets)
        game_of_dialogue = torch.arange(games * self.plays, device=batch.targets.device) // self.plays
        batch = batch.take(game_of_dialogue)
        rollout, log_probs = self.engine.rollout(batch, self.sampler, self.qgen_loss.needs_logits)

        # 2. Advantage. In the paper the return is 1 for a win, and the baseline is the mean return so far.
        returns = self.reward.returns(self.engine, batch, rollout)  # [dialogues, turns or 1]
        advantages = self.baseline.advantages(returns, self.plays)

        # 3. Loss. In the paper it is minus the sum of advantage * log-probability. The log-probabilities
        # are untempered, although the words were drawn at a temperature.
        qgen_loss = self.qgen_loss(
            batch, rollout, log_probs, returns=returns, advantages=advantages, taus=self.taus
        )
        guesser_loss = self.guesser_loss(batch, rollout, log_probs.guesses)
        if self.method.freeze == "qgen":
            loss = guesser_loss
        elif self.method.freeze == "guesser":
            loss = qgen_loss
        else:
            loss = qgen_loss + guesser_loss

        # 4. Update. Under Parallel-TPG, the authors' code gives the Guesser a second step on the same games.
        self.update(loss, games)
        if self.method.freeze != "guesser":
            for _ in range(self.method.guesser_steps - 1):
                self.update(self.guesser_loss(batch, rollout), games)

        # 5. Dynamic-TPG counts the words that were said, for the next step's temperatures. A bidirectional
        # QGen draws two questions a turn, and the slice keeps only the one that was asked. The copy keeps a
        # plug-in schedule from changing the rollout.
        said = rollout.words[:, :, : self.engine.rules.max_words].clone()
        self.schedule.observe(said, said != PAD)

        success = 100 * rollout.won.float().mean()
        questions = (rollout.answers != PAD).sum(1).float().mean()
        entropy = log_probs.entropies.sum() / (rollout.words != PAD).sum()  # in nats a word
        reward = returns[:, 0].mean()  # the first turn's return is the reward of the whole game
        return torch.stack([success, questions, entropy, loss / games, reward]).detach()

    def guesser_loss(self, batch: Batch, rollout: Rollout, log_probs: Tensor | None = None) -> Tensor:
        """Return the Guesser's loss: REINFORCE with no baseline, so that it learns only from its wins.

        `log_probs` [dialogues] are the log-probabilities of its guesses. If they are not given, they are
        recomputed with the Guesser's present weights, as a second step on the same games needs.
        """
        guesser = self.players.guesser
        with self.engine.running():  # with the engine's speed-ups for the models
            if self.method.guesser and isinstance(guesser, BeliefGuesser):
                # Not from the paper: a method with `guesser: belief` trains on the true target instead.
                return belief_loss(guesser, batch, rollout)
            if log_probs is None:
                logits = guesser(append_answers(rollout.questions, rollout.answers), batch.objects)
                log_probs = logits.log_softmax(1).gather(1, rollout.guesses[:, None])[:, 0]
        return policy_loss(log_probs, rollout.won.float())

    def update(self, loss: Tensor, games: int) -> None:
        """Take one optimiser step on `loss`, which is a sum over all the plays of that many games."""
        self.optimizer.zero_grad()
        if self.settings.reduction == "mean":
            loss = loss / games
        loss.backward()
        if self.settings.clamp is not None:
            to_clamp = self.parameters if self.settings.clamp_guesser else self.players.qgen.parameters()
            # A frozen player has no gradients, and torch refuses to clip an empty list.
            with_gradient = [weights for weights in to_clamp if weights.grad is not None]
            if with_gradient:
                nn.utils.clip_grad_value_(with_gradient, self.settings.clamp)
        self.optimizer.step()

    def state_dict(self) -> dict[str, Any]:
        """Return all that the next step depends on, except the players' weights."""
        return {
            "optimizer": self.optimizer.state_dict(),
            "schedule": self.schedule.state_dict(),
            "generator": self.generator.get_state(),
            "record": self.baseline.totals,  # the sums behind the running mean of the returns
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])
        self.schedule.load_state_dict(state["schedule"])
        self.generator.set_state(state["generator"])
        self.baseline.totals.copy_(state["record"])


def new_schedule(method: MethodSettings, words: int, device: torch.device) -> Schedule:
    """Return the method's schedule of temperatures, for a vocabulary of that many `words`."""
    if isinstance(method, SingleSettings):
        return Single(method.tau)
    if isinstance(method, ParallelSettings):
        return Parallel(method.taus, device)
    if isinstance(method, DynamicSettings):
        return Dynamic(
            words,
            tau_range=(method.tau_min, method.tau_max),
            tfidf_range=(method.tfidf_min, method.tfidf_max),
            device=device,
        )
    # Any other `schedule` names a user's class.
    plugin: Schedule = build(method.schedule, method.arguments | {"words": words, "device": device})
    return plugin


def _new_optimizer(players: Players, settings: RLSettings) -> torch.optim.Optimizer:
    """Return one optimiser for QGen and the Guesser, with a learning rate for each."""
    groups = [
        {"params": players.qgen.parameters(), "lr": settings.lr},
        {"params": players.guesser.parameters(), "lr": settings.guesser_lr},
    ]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups, fused=True)
    # Adam must keep its count of steps on the GPU if the step is to be replayed (see cuda_graph.py).
    capturable = bool(settings.cuda_graph) and players.qgen.output.weight.is_cuda
    return torch.optim.Adam(groups, fused=True, capturable=capturable)
