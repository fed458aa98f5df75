"""The game: QGen asks, the Oracle answers, and at the end the Guesser picks an object.

Training, validation, scoring and play all go through `Dialogues` and `answer`. A faster or another kind of
questioner or Oracle plugs into them, so an edit here takes effect everywhere.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from guesswhat.config.settings import GameSettings
from guesswhat.data.games.tensors import Objects, append_answers
from guesswhat.data.games.vocabulary import MARK, PAD, STOP, YES
from guesswhat.game.batch import Batch
from guesswhat.game.noise import draw_flips, flipped
from guesswhat.game.players import Players
from guesswhat.game.roles import Answerer, LearnedOracle, QGenQuestioner, Questioner
from guesswhat.game.search import BeamDecoder, Greedy
from guesswhat.models.guesser import Guesser
from guesswhat.models.qgen.base import NEVER, QGen
from guesswhat.models.qgen.search import Search
from guesswhat.tempering import Schedule, draw

EVALUATION_BATCH = 512


class Rollout(NamedTuple):
    """What happened in a batch of games, padded with zeros."""

    words: Tensor  # [games, turns, words]: all that QGen drew, in its order of writing, `<stop>` included
    questions: Tensor  # [games, turns, words]: the questions that were asked, in reading order
    answers: Tensor  # [games, turns], as tokens
    guesses: Tensor  # [games]
    won: Tensor  # [games]


class Logits(NamedTuple):
    """QGen's untempered logits, with a row for each word that it drew. Some rows may be for padding."""

    values: Tensor  # [rows, vocabulary]
    places: Tensor  # [rows]: where each word is in Rollout.words, flattened


class LogProbs(NamedTuple):
    """The untempered log-probabilities of a rollout's actions. All are differentiable."""

    words: Tensor  # shaped like Rollout.words; 0 on padding
    guesses: Tensor  # [games]
    entropies: Tensor  # like `words`: of QGen's untempered distribution, in nats
    logits: Logits | None = None  # kept on request


class Sampler(Protocol):
    """How actions are picked from logits."""

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        """Pick a word from each row of `logits`, which has a row for each of `games`."""

    def guess(self, logits: Tensor) -> Tensor:
        """Pick an object for each game."""


@dataclass
class Tempered:
    """The sampler of training. The plays of one game are neighbours in the batch."""

    schedule: Schedule
    generator: torch.Generator
    guess_tau: float = 1.0
    taus: Tensor | None = None  # if given, shaped like Rollout.words, it is filled with the temperatures
    is_plugin: bool = False  # such a schedule is shown a copy of the logits, since it could change them

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        tau = self.schedule.tau(logits.clone() if self.is_plugin else logits, games % self.schedule.plays)
        word = draw(logits, tau, self.generator)
        if self.taus is not None:
            tau = tau.flatten().float() if isinstance(tau, Tensor) else tau
            self.taus[games, turn, position] = self.taus.new_ones(len(games)) * tau
        return word

    def guess(self, logits: Tensor) -> Tensor:
        return draw(logits, self.guess_tau, self.generator)


class Dialogues:
    """A batch of dialogues, a turn at a time: `ask`, and then `listen`.

    On a CPU, a dialogue that has ended leaves `games`. If the questioner is `fixed`, as on a GPU, it is only
    masked, so that shapes stay the same and nothing waits for a result.
    """

    def __init__(
        self,
        questioner: Questioner,
        rules: GameSettings,
        is_sure: Callable[[Tensor, Tensor], Tensor] | None = None,
        noise_seeds: Tensor | None = None,
    ) -> None:
        """`is_sure` is given the facts of some games, and those games. It tells which of them end there.

        Without `noise_seeds` no answer is flipped, as when a person gives them.
        """
        self.flips = None if noise_seeds is None else draw_flips(noise_seeds, rules)
        self.questioner, self.rules, self.is_sure, self.turn = questioner, rules, is_sure, 0
        count, like = len(questioner.words), questioner.words
        self.questions = like.new_full((count, rules.max_questions, rules.max_words), PAD)
        self.answers = like.new_full((count, rules.max_questions), PAD)
        self.going = like.new_ones(count, dtype=torch.bool)
        self.games = torch.arange(count, device=like.device)

    @property
    def are_over(self) -> bool:
        return self.turn == self.rules.max_questions or not len(self.games)

    def ask(self) -> Tensor | None:
        """Return the next question of each of `games`."""
        if self.are_over:
            return None
        questions = self.questioner.ask(self.games, self.going, self.turn)
        # `<stop>` ends the dialogue wherever it comes, and the words before it are not asked.
        goes_on = (questions != STOP).all(1) & (questions[:, 0] != PAD) & self.going[self.games]
        self.questions[self.games, self.turn] = questions * goes_on[:, None]
        self._keep(goes_on)
        return None if self.are_over else self.questions[self.games, self.turn]

    def listen(self, answers: Tensor) -> None:
        """Take the answers to those questions, as tokens."""
        if self.flips is not None:
            answers = flipped(answers, self.flips[self.games, self.turn])
        self.answers[self.games, self.turn] = answers * self.going[self.games]
        self.turn += 1
        if self.is_sure and not self.are_over:
            facts = append_answers(
                self.questions[self.games, : self.turn], self.answers[self.games, : self.turn]
            )
            self._keep(~self.is_sure(facts, self.games))
        if not self.are_over:
            self.questioner.encode(
                append_answers(self.questions[:, self.turn - 1], self.answers[:, self.turn - 1])
            )

    def _keep(self, going: Tensor) -> None:
        """`going` has a value for each of `games`."""
        self.going = self.going.index_copy(0, self.games, self.going[self.games] & going)
        if not self.questioner.fixed:
            self.games = self.games[going]

    def finish(self, oracle: Answerer) -> None:
        while (questions := self.ask()) is not None:
            self.listen(answer(oracle, questions, self.games, self.turn))


@torch.no_grad()
def answer(oracle: Answerer, questions: Tensor, games: Tensor, turn: int = 0) -> Tensor:
    """Return the Oracle's likeliest answers, as tokens."""
    return YES + oracle.logits(questions, games, turn).argmax(1)


def stopping(
    guesser: Guesser, objects: Objects, stop_at: float | None
) -> Callable[[Tensor, Tensor], Tensor] | None:
    """Return the rule that ends a dialogue once the Guesser gives one object the probability `stop_at`."""

    @torch.no_grad()
    def is_sure(facts: Tensor, games: Tensor) -> Tensor:
        return guesser.confidence(facts, objects.take(games)) >= (stop_at or 1)

    return is_sure if stop_at else None


def rollout(
    questioner: Questioner,
    oracle: Answerer,
    guesser: Guesser,
    batch: Batch,
    rules: GameSettings,
    sampler: Sampler,
    stop_at: float | None = None,
) -> tuple[Rollout, Tensor]:
    """Play each game of the batch once. Also return the log-probability of each guess."""
    oracle.begin(batch.objects, batch.targets)  # only the Oracle is shown the targets
    dialogues = Dialogues(questioner, rules, stopping(guesser, batch.objects, stop_at), batch.noise_seeds)
    dialogues.finish(oracle)
    logits = guesser(append_answers(dialogues.questions, dialogues.answers), batch.objects)
    guesses = sampler.guess(logits.detach())
    won = guesses == batch.targets
    played = Rollout(questioner.words, dialogues.questions, dialogues.answers, guesses, won)
    return played, logits.log_softmax(1).gather(1, guesses[:, None])[:, 0]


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
