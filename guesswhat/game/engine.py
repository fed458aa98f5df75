"""The plain engine, which plays batches of games by calling the models' own methods under autograd.

An *engine* holds the three models and the rules, and runs the game loop of rollout.py with them. Training
calls `Engine.rollout`, and evaluation calls `Engine.play`. The subclass in fast/ is a faster equivalent.

Terms:
- QGen is the model that generates questions, and a *decoder* has QGen write them word by word.
- A *turn* is one question and its answer.
- A *direction* is the order in which QGen writes a question: left to right, or right to left. Questions are
  always asked in *reading order*, which is left to right.
- An argument called `games` is a tensor of row numbers in the batch.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from guesswhat.config.settings import GameSettings
from guesswhat.data.vocabulary import MARK, PAD
from guesswhat.game.batch import Batch
from guesswhat.game.players import Answerer, LearnedOracle, Players, QGenQuestioner, Questioner
from guesswhat.game.rollout import Logits, LogProbs, Rollout, Sampler, WordScores, rollout
from guesswhat.game.search import BeamDecoder, Greedy
from guesswhat.models.beam_search import Search
from guesswhat.models.qgen import NEVER, QGen

EVALUATION_BATCH = 512  # the number of games that are played at once outside training


class TrainableQuestioner(Questioner, Protocol):
    """A `Questioner` (see players.py) that can give differentiable log-probabilities of its own words."""

    def score(self) -> WordScores:
        """Return the log-probabilities and entropies, shaped like `self.words`, and the logits if kept."""

    def states(self) -> Tensor:
        """Return the encoder's h before each call of `ask`, as [all games, calls, hidden]."""


def log_probs_of(decoder: TrainableQuestioner, guess_log_probs: Tensor) -> LogProbs:
    """Gather what training needs to know about the games that this decoder has just played."""
    scores = decoder.score()
    states = decoder.states()
    is_played = decoder.words[:, :, :1] != PAD  # [games, turns, 1]
    missing_turns = is_played.shape[1] - states.shape[1]  # if every dialogue ended early
    states = pad(states, (0, 0, 0, missing_turns)) * is_played
    return LogProbs(scores.log_probs, guess_log_probs, scores.entropies, scores.logits, states)


class Engine:
    """Plays games with three models under the given rules, with dropout off."""

    def __init__(
        self,
        players: Players,
        rules: GameSettings,
        batch_size: int = EVALUATION_BATCH,
        search: Search | None = None,
    ) -> None:
        """`batch_size` is the most games to play at once. `search` sets the beam search of `play`."""
        for player in players:
            _turn_dropout_off(player)
        self.players = players
        self.rules = rules
        self.batch_size = batch_size
        self.oracle: Answerer = LearnedOracle(players.oracle)

        # A beam of 1, in one direction and with no constraint, is just greedy decoding. In that case
        # `self.search` is None, and `play` uses the `Greedy` sampler, which is faster.
        search = search or Search(max_words=rules.max_words)
        is_greedy = search.beam == 1 and search.min_words == 1 and players.qgen.directions == 1
        self.search = None if is_greedy and not rules.decoding.no_repeats else search

    def rollout(self, batch: Batch, sampler: Sampler, keep_logits: bool = False) -> tuple[Rollout, LogProbs]:
        """Play one batch for training. Return what happened, and the log-probabilities of the actions.

        `keep_logits` also returns QGen's logits over the whole vocabulary, which a KL penalty needs.
        `rules.decoding` (no-repeat decoding, and stopping once the Guesser is sure) does not apply here.
        """
        with self.running():
            decoder = self.decoder(batch.features, sampler, learn=True, keep_logits=keep_logits)
            played, guess_log_probs = rollout(
                decoder, self.oracle, self.players.guesser, batch, rules=self.rules, sampler=sampler
            )
        return played, log_probs_of(decoder, guess_log_probs)

    @torch.no_grad()
    def play(self, batch: Batch, sampler: Sampler | None = None) -> Rollout:
        """Play any number of games for evaluation: with `sampler` if given, or else greedily or by search."""
        parts = []
        for start in range(0, len(batch.targets), self.batch_size):
            with self.running():
                parts.append(self._play_at_once(batch.take(slice(start, start + self.batch_size)), sampler))
        return Rollout(
            words=torch.cat([part.words for part in parts]),
            questions=torch.cat([part.questions for part in parts]),
            answers=torch.cat([part.answers for part in parts]),
            guesses=torch.cat([part.guesses for part in parts]),
            won=torch.cat([part.won for part in parts]),
        )

    def _play_at_once(self, batch: Batch, sampler: Sampler | None) -> Rollout:
        """Play a batch of at most `self.batch_size` games for evaluation."""
        questioner: Questioner
        if sampler is None and self.search is not None:
            questioner = BeamDecoder(self.players.qgen, batch.features, self.rules, self.search)
        else:
            questioner = self.decoder(batch.features, sampler or Greedy())
        played, _ = rollout(
            questioner,
            self.oracle,
            self.players.guesser,
            batch,
            rules=self.rules,
            sampler=sampler or Greedy(),
            stop_at=self.rules.decoding.stop_at,
        )
        return played

    # The fast engine overrides the three methods below.

    def decoder(
        self, features: Tensor, sampler: Sampler, learn: bool = False, keep_logits: bool = False
    ) -> TrainableQuestioner:
        """Return a questioner for a new batch of image features. `learn` says that `score` will be called."""
        return Decoder(self.players.qgen, features, self.rules, sampler, keep_logits)

    def running(self) -> AbstractContextManager[None]:
        """Return the context manager in which to call the models. Only the fast engine's does anything."""
        return nullcontext()

    def clear_caches(self) -> None:
        """Empty any caches, so that earlier games cannot affect even the rounding of later ones."""


class Decoder(QGenQuestioner):
    """The plain `TrainableQuestioner`: QGen writes word by word under autograd, and `sampler` picks words.

    A bidirectional QGen writes each question in both directions at once. One direction's question is asked,
    and the other direction is the *helper*; the two swap roles at every turn. The helper's words are actions
    too, so each turn of `self.words` then holds 2 * `max_words` tokens: the asker's, and then the helper's.
    """

    def __init__(
        self, qgen: QGen, features: Tensor, rules: GameSettings, sampler: Sampler, keep_logits: bool = False
    ) -> None:
        tokens_per_turn = qgen.directions * rules.max_words
        super().__init__(qgen, features, rules.max_questions, tokens_per_turn)
        self.max_words = rules.max_words
        self.sampler = sampler
        self.keep_logits = keep_logits
        self.log_probs = features.new_zeros(self.words.shape)
        self.entropies = features.new_zeros(self.words.shape)
        self.kept_logits: list[Logits] = []
        self.states_by_turn: list[Tensor] = []

    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        """Return a question [rows, max_words] for each of `games`, in reading order. `going` is unused."""
        encoder_h, _ = self.memory
        self.states_by_turn.append(encoder_h.detach())
        direction = turn % self.qgen.directions
        writing = games  # the games whose question is unfinished
        # The draft is QGen's state within a question: a tuple of tensors, with a row for each writing game.
        draft = self.qgen.begin_question(self.memory_of(games), self.features[games], direction)
        for position in range(self.max_words):
            logits = self.qgen.next_logits(draft, direction)
            word = self._draw(writing, turn, position, logits)

            goes_on = word > MARK  # `<stop>` and `?` (MARK) end a question; ordinary words have higher tokens
            writing = writing[goes_on]
            word = word[goes_on]
            draft = tuple(tensor[goes_on] for tensor in draft)
            if len(writing) == 0 or position + 1 == self.max_words:
                break
            # Only a bidirectional QGen calls this, to draw its helper's word for the same position.
            draw_for_helper = partial(self._draw_for_helper, writing, turn, position)
            draft = self.qgen.add_word(draft, word, self.features[writing], direction, draw_for_helper)
        return self.qgen.reorder(self.words[games, turn, : self.max_words], direction)

    def score(self) -> WordScores:
        """Return the log-probabilities and entropies, shaped like `self.words`, and the logits if kept."""
        logits = None
        if self.kept_logits:
            logits = Logits(
                values=torch.cat([step.values for step in self.kept_logits]),
                places=torch.cat([step.places for step in self.kept_logits]),
            )
        return WordScores(self.log_probs, self.entropies, logits)

    def states(self) -> Tensor:
        return torch.stack(self.states_by_turn, 1)

    def _draw(self, games: Tensor, turn: int, position: int, logits: Tensor) -> Tensor:
        """Return a word for each of `games`, and record the word, its log-probability and the entropy."""
        # A first word cannot be `?`, so that no question is empty. The helper's positions start at max_words.
        if position % self.max_words == 0:
            logits = logits.index_fill(1, games.new_full((1,), MARK), NEVER)
        # The idea of Tempered Policy Gradient: the sampler may draw at a temperature, but the gradient comes
        # from the log-probability under the untempered distribution.
        word = self.sampler.word(logits.detach(), games, turn, position)
        log_p = logits.log_softmax(1)  # [rows, vocabulary]

        is_word = word != PAD  # a sampler that replays stored dialogues returns padding after their end
        self.words[games, turn, position] = word
        self.log_probs[games, turn, position] = log_p.gather(1, word[:, None])[:, 0] * is_word
        self.entropies[games, turn, position] = -(log_p.exp() * log_p).sum(1) * is_word
        if self.keep_logits:
            _, turns, positions = self.words.shape
            places = (games * turns + turn) * positions + position  # indices into words.flatten()
            self.kept_logits.append(Logits(logits, places))
        return word

    def _draw_for_helper(
        self, games: Tensor, turn: int, position: int, logits: Tensor, is_writing: Tensor
    ) -> Tensor:
        """Draw the helper's word in those of `games` where the helper has not ended its own question."""
        return self._draw(games[is_writing], turn, self.max_words + position, logits)


def _turn_dropout_off(model: nn.Module) -> None:
    """Turn all of the model's dropout off, in a way that still allows a backward pass.

    `model.eval()` alone will not do, because cuDNN has no backward pass for a recurrent layer in evaluation
    mode. So the recurrent layers stay in training mode, with their dropout set to 0.
    """
    model.eval()
    for layer in model.modules():
        if isinstance(layer, nn.RNNBase):
            layer.train()
            layer.dropout = 0.0
