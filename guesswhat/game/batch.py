"""The starting positions of some games, as tensors. Training and evaluation hand these to an engine."""

from typing import NamedTuple

import torch
from torch import Tensor

from guesswhat.data.features import Features
from guesswhat.data.tensors import Games, Objects
from guesswhat.game.noise import mix


class Batch(NamedTuple):
    """All that is needed to play some games. Every tensor has a row for each game."""

    features: Tensor  # [games, size]: the image features, which are all that the questioner sees
    objects: Objects  # the candidates, among which the Guesser picks
    targets: Tensor  # [games]: the index of the secret object, for the Oracle and the reward
    noise_seeds: Tensor  # [games]: each decides which answers of its game a noisy Oracle flips

    @classmethod
    def of(cls, games: Games, features: Features, device: torch.device, seed: int = 0) -> "Batch":
        """Return the batch for recorded `games`, on `device`. The run's `seed` varies the Oracle's noise."""
        batch = Batch(
            features=features.of(games.picture_ids),
            objects=games.objects_with_crops(),
            targets=games.targets,
            noise_seeds=mix(games.ids, seed),
        )
        return batch.to(device)

    def to(self, device: torch.device) -> "Batch":
        """Return the same games on `device`."""
        objects = Objects(
            boxes=self.objects.boxes.to(device),
            categories=self.objects.categories.to(device),
            present=self.objects.present.to(device),
        )
        return Batch(self.features.to(device), objects, self.targets.to(device), self.noise_seeds.to(device))

    def take(self, rows: Tensor | slice) -> "Batch":
        """Return the games in `rows`. A row may be repeated, to play a game several times."""
        return Batch(self.features[rows], self.objects.take(rows), self.targets[rows], self.noise_seeds[rows])
