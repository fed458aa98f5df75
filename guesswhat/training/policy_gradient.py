"""The `Learner`, which updates QGen and the Guesser from one batch of games.

`Learner.learn` is the paper's update (section 4.2 of Zhao & Tresp 2018). Another algorithm overrides that
method, and is written with the methods below it. ppo.py is an example.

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
ways that settings can reproduce (see docs/method.md). A *plug-in* is a user's own code, such as a schedule.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from guesswhat.config.errors import GuessWhatError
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
from guesswhat.game.replay import rescore_words
from guesswhat.game.rewards import Reward
from guesswhat.game.rollout import Sampler, TemperedSampler, WordScores
from guesswhat.game.search import Greedy
from guesswhat.models.guesser import BeliefGuesser
from guesswhat.tempering import Dynamic, Parallel, Schedule, Single, policy_loss
from guesswhat.training.advantages import Baseline
from guesswhat.training.learner_state import LoggedValues, load_own_state, own_state
from guesswhat.training.losses import Played, QGenLoss, belief_loss, tempered

# The names of the numbers that `Learner.step` returns, in their order.
MEASURES = ("train_success", "train_questions", "entropy", "loss", "train_reward")


class LearnerContext(NamedTuple):
    """What a `Learner` is built from. A subclass passes it on to `Learner.__init__`."""

    players: Players
    method: MethodSettings
    rules: GameSettings
    settings: RLSettings
    seed: int  # seeds the drawing of words and guesses
    vocabulary: Vocabulary | None = None  # needed only if the method has a reward other than the paper's


class _FreshGraph(NamedTuple):
    """What the latest play computed with gradients. Using it saves scoring those dialogues a second time."""

    played: Played
    scores: WordScores | None  # None once `score` has handed them out
    guess_log_probs: Tensor


class Learner:
    """Updates QGen and the Guesser in place, from games that they play themselves.

    A subclass overrides `learn`. The networks, optimisers, tensors and numbers that it keeps as attributes
    are saved with each checkpoint; see learner_state.py.
    """

    needs_logits = False  # a subclass sets this to find QGen's logits in what `score` returns

    def __init__(self, context: LearnerContext) -> None:
        """Set up the reward, the baseline, the loss, the sampler and the optimiser of one method."""
        players, method, rules, settings, seed, vocabulary = context
        device = players.qgen.output.weight.device
        # A method may override how often the Oracle's answers are flipped in training.
        if method.oracle_noise is not None:
            rules = replace(rules, oracle_noise=method.oracle_noise)
        self.players = players
        self.method = method
        self.rules = rules
        self.settings = settings
        self.device = device

        # The learning signal.
        self.reward = Reward(method, vocabulary)
        self.baseline = Baseline(method, rules.max_questions, settings.lagged_baseline, device)
        self.schedule = new_schedule(method, players.qgen.sizes.words, device)
        if not settings.tempering:
            # As in the authors' code: each game is played as often as before, but always at temperature 1.
            self.schedule = Parallel([1.0] * self.schedule.plays, device)
        self.qgen_loss = QGenLoss(method, players, self.schedule)
        self.needs_logits = self.needs_logits or self.qgen_loss.needs_logits

        # How the games are played. The sampler draws words and guesses, and the engine runs the game loop.
        # One update plays each game once at each of the schedule's temperatures, times `method.plays`.
        self.plays = self.schedule.plays * method.plays
        dialogues = settings.batch_size * self.plays
        self.taus = None  # together with the logits, the sampler keeps each word's temperature here
        if self.needs_logits:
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

        # What is recorded.
        self.logged = LoggedValues()
        # The dialogues played beyond the usual `plays` for each game. The report counts them as games too.
        self.further_dialogues = 0
        self._games_in_step = settings.batch_size
        self._play_measures: dict[str, Tensor] = {}  # of the step's first play that drew its words
        self._first_loss: Tensor | None = None
        self._fresh: _FreshGraph | None = None
        self._base_attributes = {*vars(self), "_base_attributes"}  # any other belongs to a subclass

    def learn(self, batch: Batch) -> None:
        """Play one batch of games, and update the weights as the paper does."""
        # 1. Rollout. In the paper the return is 1 for a win.
        played = self.play(batch)

        # 2. Advantage. In the paper the baseline is the mean return so far.
        advantages = self.advantages(played)

        # 3. Loss. In the paper it is minus the sum of advantage * log-probability. The log-probabilities
        # are untempered, although the words were drawn at a temperature.
        qgen_loss = self.qgen_loss(played, self.score(played), advantages)

        # 4. Update QGen, and with it the Guesser.
        self.update_both(qgen_loss, played)

    # What `learn` is written with

    def play(self, batch: Batch, greedy: bool = False) -> Played:
        """Play each game `self.plays` times, at the temperatures of the method's schedule.

        With `greedy`, QGen and the Guesser always take their likeliest choice instead.
        """
        games = len(batch.targets)
        game_of_dialogue = torch.arange(games * self.plays, device=batch.targets.device) // self.plays
        batch = batch.take(game_of_dialogue)
        sampler = Greedy() if greedy else self.sampler
        rollout, log_probs = self.engine.rollout(batch, sampler, self.needs_logits)
        self.further_dialogues += len(batch.targets)

        taus = None
        if self.taus is not None:  # the next play overwrites that buffer, so it is copied
            taus = self.taus[: len(batch.targets)]
            taus = torch.ones_like(taus) if greedy else taus.clone()
        scores = WordScores(log_probs.words, log_probs.entropies, log_probs.logits)
        scores = self._corrected(scores, rollout.words, taus)
        returns = self.reward.returns(self.engine, batch, rollout)
        assert log_probs.states is not None
        played = Played(batch, rollout, scores.log_probs.detach(), log_probs.states, returns, taus)
        self._fresh = _FreshGraph(played, scores, log_probs.guesses)

        if not greedy:
            # Dynamic-TPG counts the words that were said, for the next play's temperatures. A bidirectional
            # QGen draws two questions a turn, and the slice keeps only the one that was asked. The copy keeps
            # a plug-in schedule from changing the rollout.
            said = rollout.words[:, :, : self.rules.max_words].clone()
            self.schedule.observe(said, said != PAD)
            self._play_measures = self._play_measures or _measure(played, scores)
        return played

    def score(self, played: Played) -> WordScores:
        """Return the log-probabilities and entropies of the played words, under QGen's present weights.

        The first call after `play` costs nothing. The fast engine reuses its memory, so the result must go
        into `update` before the next call of `score` or `play`, unless only its values are needed.
        """
        fresh = self._fresh
        if fresh:
            # Either these scores are handed out now, or the scoring below overwrites their graph.
            self._fresh = fresh._replace(scores=None)
            if fresh.played is played and fresh.scores:
                return fresh.scores
        scores = rescore_words(self.engine, played.batch, played.rollout, self.needs_logits)
        return self._corrected(scores, played.rollout.words, played.taus)

    def advantages(self, played: Played) -> Tensor:
        """Return the returns less the method's `baseline`, as [dialogues, turns or 1].

        Call it once for each play, because it also adds the returns to the running mean.
        """
        return self.baseline.advantages(played.returns, self.plays)

    def with_penalties(self, loss: Tensor, played: Played, scores: WordScores) -> Tensor:
        """Return QGen's `loss` with the method's terms for `entropy_bonus` and `kl` added, if it has any."""
        return self.qgen_loss.with_penalties(loss, played, scores)

    def guesser_loss(self, played: Played) -> Tensor:
        """Return the Guesser's loss: REINFORCE with no baseline, so that it learns only from its wins."""
        guesser = self.players.guesser
        rollout = played.rollout
        with self.engine.running():  # with the engine's speed-ups for the models
            if self.method.guesser and isinstance(guesser, BeliefGuesser):
                # Not from the paper: a method with `guesser: belief` trains on the true target instead.
                return belief_loss(guesser, played.batch, rollout)
            if self._fresh and self._fresh.played is played:
                log_probs = self._fresh.guess_log_probs
            else:  # the weights have changed since the play
                logits = guesser(append_answers(rollout.questions, rollout.answers), played.batch.objects)
                log_probs = logits.log_softmax(1).gather(1, rollout.guesses[:, None])[:, 0]
        return policy_loss(log_probs, rollout.won.float())

    def update_both(self, qgen_loss: Tensor, played: Played) -> None:
        """Update QGen with this loss, and the Guesser as the paper does. A frozen player is left out."""
        if self.method.freeze == "guesser":
            self.update(qgen_loss)
            return
        guesser_loss = self.guesser_loss(played)
        self.update(guesser_loss if self.method.freeze == "qgen" else qgen_loss + guesser_loss)
        # Under Parallel-TPG, the authors' code gives the Guesser a second step on the same games.
        for _ in range(self.method.guesser_steps - 1):
            self.update(self.guesser_loss(played))

    def update(self, loss: Tensor) -> None:
        """Take one step of the players' optimiser on `loss`, which is a sum over the batch's dialogues."""
        self._fresh = None
        if self._first_loss is None:
            self._first_loss = loss.detach() / self._games_in_step
        self.optimizer.zero_grad()
        if self.settings.reduction == "mean":
            loss = loss / self._games_in_step
        loss.backward()
        if self.method.freeze:
            getattr(self.players, self.method.freeze).zero_grad()  # the optimiser skips a missing gradient
        if self.settings.clamp is not None:
            to_clamp = self.parameters if self.settings.clamp_guesser else self.players.qgen.parameters()
            # A frozen player has no gradients, and torch refuses to clip an empty list.
            with_gradient = [weights for weights in to_clamp if weights.grad is not None]
            if with_gradient:
                nn.utils.clip_grad_value_(with_gradient, self.settings.clamp)
        self.optimizer.step()

    def log(self, **values: float | Tensor) -> None:
        """Record some numbers by name. Each one's mean over the epoch becomes a column of the curve."""
        self.logged.add(values)

    @property
    def progress(self) -> float:
        """How far the run is, from 0 at its first step to 1 at its last."""
        return self.schedule.progress

    # What the trainer calls

    def begin_epoch(self) -> None:
        """Prepare for a new pass over the training games."""
        # Cached results affect rounding. A resumed run starts its epoch with empty caches, so every epoch
        # does, and resuming changes no bit of the result.
        self.engine.clear_caches()
        self.logged = LoggedValues()
        if self.settings.reset_baseline:
            self.baseline.reset()

    def step(self, batch: Batch) -> Tensor:
        """Learn from one batch of games, and return the batch's means of the MEASURES.

        The result stays a tensor, because reading a number from a GPU would force a synchronisation.
        """
        self._games_in_step = len(batch.targets)
        self._play_measures = {}
        self._first_loss = None
        self.learn(batch)
        self._fresh = None
        self.further_dialogues -= len(batch.targets) * self.plays  # `play` has counted the usual ones too

        if not self._play_measures:
            raise GuessWhatError(f"{self.method.learner}: `learn` must call `self.play(batch)`")
        # A learner may collect dialogues for several steps before it updates.
        loss = torch.zeros((), device=self.device) if self._first_loss is None else self._first_loss
        measures = self._play_measures | {"loss": loss}
        return torch.stack([measures[name] for name in MEASURES])

    def state_dict(self) -> dict[str, Any]:
        """Return all that the next step depends on, except the players' weights."""
        state = {
            "optimizer": self.optimizer.state_dict(),
            "schedule": self.schedule.state_dict(),
            "generator": self.generator.get_state(),
            "record": self.baseline.totals,  # the sums behind the running mean of the returns
        }
        if self.method.learner:
            state["further_dialogues"] = self.further_dialogues
            state["own"] = own_state(self, self._base_attributes)
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])
        self.schedule.load_state_dict(state["schedule"])
        self.generator.set_state(state["generator"])
        self.baseline.totals.copy_(state["record"])
        if self.method.learner:
            self.further_dialogues = state["further_dialogues"]
            load_own_state(self, state["own"], self.device)

    def _corrected(self, scores: WordScores, words: Tensor, taus: Tensor | None) -> WordScores:
        """Return the scores as they are, or under `tempered_gradient` with tempered log-probabilities."""
        if not self.method.tempered_gradient:
            return scores
        assert taus is not None
        return tempered(scores, words, taus)


def _measure(played: Played, scores: WordScores) -> dict[str, Tensor]:
    """Return those of the MEASURES that describe the dialogues."""
    rollout = played.rollout
    return {
        "train_success": 100 * rollout.won.float().mean(),
        "train_questions": (rollout.answers != PAD).sum(1).float().mean(),
        "entropy": scores.entropies.detach().sum() / played.is_word.sum(),  # in nats per word
        "train_reward": played.returns[:, 0].mean(),  # the first turn's return is that of the whole game
    }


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
    arguments = method.arguments_for(method.schedule) | {"words": words, "device": device}
    plugin: Schedule = build(method.schedule, arguments)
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
