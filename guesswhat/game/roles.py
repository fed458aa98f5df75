"""What the game needs of a questioner and of an Oracle, and the plainest of each.

Throughout, `games` is a tensor that lists some of a batch's games.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.games.records import ANSWERS
from guesswhat.data.games.tensors import Objects, trim
from guesswhat.data.games.vocabulary import PAD, YES, Vocabulary
from guesswhat.data.games.wording import LONGEST_QUESTION
from guesswhat.models.common.reader import State
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen.base import QGen


class Questioner(Protocol):
    """Asks in one batch of games. Whatever it remembers of them is its own business."""

    words: Tensor  # [all games, turns, words]: all that it has written, `<stop>` included
    fixed: bool  # whether it works on all the games at every turn, also on those that have ended

    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        """Return a question for each of `games`, in reading order. `going` [all games] is their mask."""

    def encode(self, facts: Tensor) -> None:
        """Take in the last turn's questions with their answers, [all games, words + 1]."""


class Answerer(Protocol):
    def begin(self, objects: Objects, targets: Tensor) -> None:
        """Take a new batch of games."""

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        """Return the logits of Yes, No and N/A, for one question from each of `games`."""


class LearnedOracle:
    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle

    def begin(self, objects: Objects, targets: Tensor) -> None:
        self.objects, self.targets = objects, targets

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        target = games, self.targets[games]
        return self.oracle(trim(questions), self.objects.boxes[target], self.objects.categories[target])


class QGenQuestioner:
    """Keeps a QGen's memory of the dialogues. A subclass writes the questions."""

    fixed = False

    def __init__(self, qgen: QGen, features: Tensor, turns: int, words: int) -> None:
        self.qgen, self.features, self.memory = qgen, features, qgen.first_memory(features)
        self.words = torch.full((len(features), turns, words), PAD, device=features.device)

    def memory_of(self, games: Tensor) -> State:
        return self.memory[0][games], self.memory[1][games]

    def encode(self, facts: Tensor) -> None:
        self.memory = self.qgen.encode(self.memory, facts, self.features)


Dialogue = list[tuple[str, str]]


class TextQuestioner:
    """A person or a program that asks in plain words. Play it by its own `rules`, which allow long questions.

    `write` is given some games with their dialogues, and returns a question for each, or None to end it.
    """

    fixed = False

    def __init__(
        self,
        write: Callable[[list[int], list[Dialogue]], Sequence[str | None]],
        vocabulary: Vocabulary,
        games: int,
        max_questions: int,
    ) -> None:
        self.write, self.vocabulary = write, vocabulary
        self.rules = GameSettings(max_questions, LONGEST_QUESTION + 1)
        self.words = torch.full((games, max_questions, self.rules.max_words), PAD)
        self.answers = torch.full((games, max_questions), PAD)
        self.texts: list[list[str]] = [[] for _ in range(games)]

    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        rows, dialogues, self.turn = games.tolist(), self.dialogues(self.answers), turn
        for game, text in zip(rows, self.write(rows, [dialogues[game] for game in rows]), strict=True):
            if text is not None:
                tokens = self.vocabulary.encode(text)
                self.words[game, turn, : len(tokens)] = torch.tensor(tokens)
                self.texts[game].append(text)
        return self.words[games, turn]

    def encode(self, facts: Tensor) -> None:
        lengths = (self.words[:, self.turn] != PAD).sum(1, keepdim=True)
        self.answers[:, self.turn] = facts.gather(1, lengths)[:, 0]

    def dialogues(self, answers: Tensor) -> list[Dialogue]:
        """Return each game's questions as they were written, with these answers [games, turns]."""
        return [
            [(text, ANSWERS[token - YES]) for text, token in zip(texts, tokens, strict=False)]
            for texts, tokens in zip(self.texts, answers.tolist(), strict=True)
        ]
