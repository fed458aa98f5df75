"""What goes into the engine, and what comes out."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from guesswhat.data.features import Features
from guesswhat.data.games import Games, Objects


class Batch(NamedTuple):
    features: Tensor  # [games, size], for QGen
    objects: Objects  # for the Guesser
    targets: Tensor  # [games], for the Oracle and the reward

    @classmethod
    def of(cls, games: Games, features: Features, device: torch.device) -> "Batch":
        return Batch(features.of(games.picture_ids), games.objects, games.targets).to(device)

    def to(self, device: torch.device) -> "Batch":
        objects = Objects(*(column.to(device) for column in self.objects))
        return Batch(self.features.to(device), objects, self.targets.to(device))

    def take(self, rows: Tensor | slice) -> "Batch":
        return Batch(self.features[rows], self.objects.take(rows), self.targets[rows])


class Played(NamedTuple):
    """Played games, padded with zeros."""

    words: Tensor  # [games, turns, words]: as QGen wrote them, `<stop>` included
    questions: Tensor  # [games, turns, words]: those that were asked
    answers: Tensor  # [games, turns], as tokens
    guesses: Tensor  # [games]
    won: Tensor  # [games]


class Scores(NamedTuple):
    """The untempered log-probabilities of what was played. They take one backward pass."""

    words: Tensor  # [games, turns, words]
    guesses: Tensor  # [games]
    entropy: Tensor  # of QGen's distribution, in nats: the mean over the drawn words


class Chooser(Protocol):
    """How words and guesses are picked from logits."""

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        """Pick a word from each row of `logits`; `games` tells which game of the batch each row is."""

    def guess(self, logits: Tensor) -> Tensor:
        """Pick an object for each game."""
