"""The games to be played, as tensors."""

from typing import NamedTuple

import torch
from torch import Tensor

from guesswhat.data.features import Features
from guesswhat.data.tensors import Games, Objects
from guesswhat.game.noise import mix


class Batch(NamedTuple):
    features: Tensor  # [games, size], for QGen
    objects: Objects  # for the Guesser
    targets: Tensor  # [games], for the Oracle and the reward
    noise_seeds: Tensor  # [games]: each decides which answers of its game a noisy Oracle flips

    @classmethod
    def of(cls, games: Games, features: Features, device: torch.device, seed: int = 0) -> "Batch":
        """`seed` is the replicate's."""
        vectors = features.of(games.picture_ids)
        return Batch(vectors, games.seen(), games.targets, mix(games.ids, seed)).to(device)

    def to(self, device: torch.device) -> "Batch":
        objects = Objects(*(column.to(device) for column in self.objects))
        return Batch(self.features.to(device), objects, self.targets.to(device), self.noise_seeds.to(device))

    def take(self, rows: Tensor | slice) -> "Batch":
        return Batch(self.features[rows], self.objects.take(rows), self.targets[rows], self.noise_seeds[rows])
