"""The plain engine: it has QGen write word by word under autograd, and plays batches of games."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Protocol

import torch
from torch import Tensor, nn

from guesswhat.config.settings import GameSettings
from guesswhat.data.vocabulary import MARK, PAD
from guesswhat.game.batch import Batch
from guesswhat.game.players import Answerer, LearnedOracle, Players, QGenQuestioner, Questioner
from guesswhat.game.rollout import Logits, LogProbs, Rollout, Sampler, rollout
from guesswhat.game.search import BeamDecoder, Greedy
from guesswhat.models.beam_search import Search
from guesswhat.models.qgen import NEVER, QGen

EVALUATION_BATCH = 512


class Learning(Questioner, Protocol):
    """A questioner that draws its words with a sampler, and can be learned from."""

    def score(self) -> tuple[Tensor, Tensor, Logits | None]:
        """Return the log-probabilities, entropies and logits of `words`. All have a gradient."""


class Decoder(QGenQuestioner):
    """Has QGen write questions word by word under autograd. It calls QGen's own methods, so it serves any.

    A bidirectional QGen's two directions take turns to have their question asked. The words of the one that
    only helps are actions too, so they are recorded, `max_words` places further on.
    """

    def __init__(
        self, qgen: QGen, features: Tensor, rules: GameSettings, sampler: Sampler, keep_logits: bool = False
    ) -> None:
        super().__init__(qgen, features, rules.max_questions, qgen.directions * rules.max_words)
        self.max_words, self.sampler = rules.max_words, sampler
        self.log_probs, self.entropies = (features.new_zeros(self.words.shape) for _ in range(2))
        self.logits: list[Logits] | None = [] if keep_logits else None

    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        qgen, direction, writing = self.qgen, turn % self.qgen.directions, games
        draft = qgen.begin_question(self.memory_of(games), self.features[games], direction)
        for position in range(self.max_words):
            word = self._draw(writing, turn, position, qgen.next_logits(draft, direction))
            more = word > MARK  # `?` and `<stop>` end a question
            writing, word, draft = writing[more], word[more], tuple(part[more] for part in draft)
            if not len(writing) or position + 1 == self.max_words:
                break
            draw_helper = partial(self._draw, writing, turn, self.max_words + position)
            draft = qgen.add_word(draft, word, self.features[writing], direction, draw_helper)
        return qgen.reorder(self.words[games, turn, : self.max_words], direction)

    def _draw(
        self, games: Tensor, turn: int, position: int, logits: Tensor, rows: Tensor | None = None
    ) -> Tensor:
        games = games if rows is None else games[rows]
        if position % self.max_words == 0:
            logits = logits.index_fill(1, games.new_full((1,), MARK), NEVER)  # no question is empty
        # The paper's idea: the sampler may temper the distribution, but the gradient is the untempered one's.
        word = self.sampler.word(logits.detach(), games, turn, position)
        log_p, drawn = logits.log_softmax(1), word != PAD
        self.words[games, turn, position] = word
        self.log_probs[games, turn, position] = log_p.gather(1, word[:, None])[:, 0] * drawn
        self.entropies[games, turn, position] = -(log_p.exp() * log_p).sum(1) * drawn
        if self.logits is not None:
            _, turns, length = self.words.shape
            self.logits.append(Logits(logits, (games * turns + turn) * length + position))
        return word

    def score(self) -> tuple[Tensor, Tensor, Logits | None]:
        logits = Logits(*map(torch.cat, zip(*self.logits, strict=True))) if self.logits else None
        return self.log_probs, self.entropies, logits


class Engine:
    """Three players and the rules. It plays up to `games` games at a time, with dropout off.

    `fast.choice.new_engine` returns one with a faster decoder and Oracle, where it can.
    """

    def __init__(
        self,
        players: Players,
        rules: GameSettings,
        games: int = EVALUATION_BATCH,
        search: Search | None = None,
    ) -> None:
        for layer in (layer for player in players for layer in player.eval().modules()):
            if isinstance(layer, nn.RNNBase):  # cuDNN has no backward pass in evaluation mode
                layer.train().dropout = 0.0
        self.players, self.rules, self.games = players, rules, games
        self.oracle: Answerer = LearnedOracle(players.oracle)
        search = search or Search(max_words=rules.max_words)
        is_greedy = search.beam == search.min_words == players.qgen.directions == 1
        self.search = None if is_greedy and not rules.decoding.no_repeats else search

    def rollout(self, batch: Batch, sampler: Sampler, keep_logits: bool = False) -> tuple[Rollout, LogProbs]:
        """Play one batch to learn from. The rules of decoding do not apply."""
        with self.running():
            decoder = self.decoder(batch.features, sampler, learn=True, keep_logits=keep_logits)
            played, guesses = rollout(decoder, self.oracle, self.players.guesser, batch, self.rules, sampler)
        words, entropies, logits = decoder.score()
        return played, LogProbs(words, guesses, entropies, logits)

    @torch.no_grad()
    def play(self, batch: Batch, sampler: Sampler | None = None) -> Rollout:
        """Play any number of games for evaluation: with the sampler if one is given, or else by search."""
        (_, qgen, guesser), rules, parts = self.players, self.rules, []
        search, sampler = None if sampler else self.search, sampler or Greedy()
        for start in range(0, len(batch.targets), self.games):
            part = batch.take(slice(start, start + self.games))
            with self.running():
                asking = (
                    BeamDecoder(qgen, part.features, rules, search)
                    if search
                    else self.decoder(part.features, sampler)
                )
                parts.append(
                    rollout(asking, self.oracle, guesser, part, rules, sampler, rules.decoding.stop_at)[0]
                )
        return Rollout(*map(torch.cat, zip(*parts, strict=True)))

    def decoder(
        self, features: Tensor, sampler: Sampler, learn: bool = False, keep_logits: bool = False
    ) -> Learning:
        return Decoder(self.players.qgen, features, self.rules, sampler, keep_logits)

    def running(self) -> AbstractContextManager[None]:
        """Within this block, calls of the models have the engine's speed-ups. The plain one has none."""
        return nullcontext()

    def clear_caches(self) -> None:
        """Make what is played next independent, to the last bit, of what was played before."""
