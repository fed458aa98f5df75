"""The games to be played, as tensors."""

from typing import NamedTuple

import torch
from torch import Tensor

from guesswhat.data.games.features import Features
from guesswhat.data.games.tensors import Games, Objects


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
