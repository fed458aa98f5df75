"""The rollout: play a batch of games under autograd, and keep the log-probability of every action.

QGen asks, the Oracle answers, and at the end the Guesser picks an object. This is the reference. It calls
the models' own methods, so it works for every QGen, and it follows any change to a model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.games.tensors import append_answers
from guesswhat.data.games.vocabulary import MARK, PAD, STOP, YES
from guesswhat.models.common.reader import State
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen.base import NEVER, QGen
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.players import Players
from guesswhat.tempering import Schedule, draw

# Throughout, `games` is a tensor that lists the games of the batch that are still going.
Ask = Callable[[State, Tensor, int], Tensor]  # (QGen's memory, games, turn) -> questions
Answer = Callable[[Tensor, Tensor, int], Tensor]  # (questions, games, turn) -> answers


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

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        tau = self.schedule.tau(logits, games % self.schedule.plays)
        word = draw(logits, tau, self.generator)
        if self.taus is not None:
            tau = tau.flatten().float() if isinstance(tau, Tensor) else tau
            self.taus[games, turn, position] = self.taus.new_ones(len(games)) * tau
        return word

    def guess(self, logits: Tensor) -> Tensor:
        return draw(logits, self.guess_tau, self.generator)


def rollout(
    players: Players,
    batch: Batch,
    rules: GameSettings,
    sampler: Sampler,
    answer: Answer | None = None,
    stop_at: float | None = None,
    keep_logits: bool = False,
) -> tuple[Rollout, LogProbs]:
    """Play each game of the batch once. The Oracle answers, unless `answer` is given."""
    decoder = Decoder(players.qgen, batch.features, rules, sampler, keep_logits)
    answer = answer or partial(ask_oracle, players.oracle, batch)
    questions, answers = play_dialogues(players, batch, rules, decoder.ask, answer, stop_at)
    guesses, guess_log_probs = guess(players, batch, questions, answers, sampler)
    logits = Logits(*map(torch.cat, zip(*decoder.logits, strict=True))) if decoder.logits else None
    return (
        Rollout(decoder.words, questions, answers, guesses, won=guesses == batch.targets),
        LogProbs(decoder.log_probs, guess_log_probs, decoder.entropies, logits),
    )


def play_dialogues(
    players: Players, batch: Batch, rules: GameSettings, ask: Ask, answer: Answer, stop_at: float | None
) -> tuple[Tensor, Tensor]:
    """Return the questions and answers. With `stop_at`, a dialogue ends once the Guesser is that sure."""
    games = torch.arange(len(batch.targets), device=batch.targets.device)
    questions = games.new_full((len(games), rules.max_questions, rules.max_words), PAD)
    answers = games.new_full((len(games), rules.max_questions), PAD)
    memory = players.qgen.first_memory(batch.features)
    for turn in range(rules.max_questions):
        question = ask(memory, games, turn)
        # `<stop>` ends the dialogue wherever it comes, and the words before it are not asked.
        going = (question != STOP).all(1) & (question[:, 0] != PAD)
        games, question = games[going], question[going]
        if not len(games):
            break
        questions[games, turn], answers[games, turn] = question, answer(question, games, turn)
        facts = append_answers(questions[:, : turn + 1], answers[:, : turn + 1])
        if stop_at:
            games = games[players.guesser.confidence(facts[games], batch.objects.take(games)) < stop_at]
        if not len(games) or turn + 1 == rules.max_questions:
            break
        memory = players.qgen.encode(memory, facts[:, turn], batch.features)
    return questions, answers


class Decoder:
    """Has QGen write questions word by word, and records each word with its log-probability.

    A bidirectional QGen's two directions take turns to have their question asked. The words of the one that
    only helps are actions too, so they are recorded, `max_words` places further on.
    """

    def __init__(
        self, qgen: QGen, features: Tensor, rules: GameSettings, sampler: Sampler, keep_logits: bool = False
    ) -> None:
        self.qgen, self.features, self.max_words, self.sampler = qgen, features, rules.max_words, sampler
        shape = len(features), rules.max_questions, qgen.directions * rules.max_words
        self.words = torch.full(shape, PAD, device=features.device)
        self.log_probs, self.entropies = features.new_zeros(shape), features.new_zeros(shape)
        self.logits: list[Logits] | None = [] if keep_logits else None

    def ask(self, memory: State, games: Tensor, turn: int) -> Tensor:
        """Return the next question of each of `games`, in reading order."""
        qgen, direction, writing = self.qgen, turn % self.qgen.directions, games
        draft = qgen.begin_question((memory[0][games], memory[1][games]), self.features[games], direction)
        for position in range(self.max_words):
            word = self._draw(writing, turn, position, qgen.next_logits(draft, direction))
            going = word > MARK  # `?` and `<stop>` end a question
            writing, word, draft = writing[going], word[going], tuple(part[going] for part in draft)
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


@torch.no_grad()
def ask_oracle(oracle: Oracle, batch: Batch, questions: Tensor, games: Tensor, turn: int) -> Tensor:
    """Return the frozen Oracle's likeliest answers, as tokens. Only it is shown the target."""
    target = games, batch.targets[games]
    return YES + oracle(questions, batch.objects.boxes[target], batch.objects.categories[target]).argmax(1)


def guess(
    players: Players, batch: Batch, questions: Tensor, answers: Tensor, sampler: Sampler
) -> tuple[Tensor, Tensor]:
    """Return the Guesser's choice in each game, and its log-probability."""
    logits = players.guesser(append_answers(questions, answers), batch.objects)
    guesses = sampler.guess(logits.detach())
    return guesses, logits.log_softmax(1).gather(1, guesses[:, None])[:, 0]
