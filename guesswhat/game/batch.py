"""The inputs of a batch of games, as tensors. Training and evaluation hand a `Batch` to engine.py to play."""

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
    targets: Tensor  # [games]: the index of the secret object, which only the Oracle and the reward see
    noise_seeds: Tensor  # [games]: these decide which answers a noisy Oracle flips (see noise.py)

    @classmethod
    def of(cls, games: Games, features: Features, device: torch.device, seed: int = 0) -> "Batch":
        """Return a batch with the pictures, objects and targets of the dataset's `games`, on `device`.

        A game's noise seed is a hash of its id and the run's `seed`, so each run has its own Oracle noise.
        """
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
