"""The three models that play a game together.

What the game needs of a questioner and of an Oracle, and the plainest of each.

Throughout, `games` is a tensor that lists some of a batch's games.
"""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import torch
from torch import Tensor

from guesswhat.data.tensors import Objects, trim
from guesswhat.data.vocabulary import PAD, Vocabulary
from guesswhat.models.guesser import Guesser, new_guesser
from guesswhat.models.oracle import Oracle, new_oracle
from guesswhat.models.qgen import QGen
from guesswhat.models.qgen_kinds import new_qgen
from guesswhat.models.reader import State
from guesswhat.models.saving import load_model


class Players(NamedTuple):
    oracle: Oracle
    qgen: QGen
    guesser: Guesser

    @classmethod
    def load(
        cls, vocabulary: Vocabulary, oracle: Path, qgen: Path, guesser: Path, plugins: Collection[str] = ()
    ) -> Self:
        """Load each model from its folder. `plugins` are those that the user has named."""
        return cls(
            load_model(Oracle, vocabulary, oracle, new_oracle, plugins),
            load_model(QGen, vocabulary, qgen, new_qgen, plugins),
            load_model(Guesser, vocabulary, guesser, new_guesser, plugins),
        )

    def to(self, device: torch.device) -> Self:
        for player in self:
            player.to(device)
        return self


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
        self.qgen = qgen
        self.features = features.clone()  # a plug-in's QGen could change the batch's own in place
        self.memory = qgen.first_memory(self.features)
        self.words = torch.full((len(features), turns, words), PAD, device=features.device)

    def memory_of(self, games: Tensor) -> State:
        return self.memory[0][games], self.memory[1][games]

    def encode(self, facts: Tensor) -> None:
        self.memory = self.qgen.encode(self.memory, facts, self.features)
