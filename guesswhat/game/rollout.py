"""The game: QGen asks, the Oracle answers, and at the end the Guesser picks an object.

Training, validation, scoring and play all go through `Dialogues` and `answer`. A faster or another kind of
questioner or Oracle plugs into them, so an edit here takes effect everywhere.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.tensors import Objects, append_answers
from guesswhat.data.vocabulary import PAD, STOP, YES
from guesswhat.game.batch import Batch
from guesswhat.game.noise import draw_flips, flipped
from guesswhat.game.players import Answerer, Questioner
from guesswhat.models.guesser import Guesser
from guesswhat.tempering import Schedule, draw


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
