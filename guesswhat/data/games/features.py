"""The image vectors, found by picture id."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.tensorfile import read_tensors, write_tensors


@dataclass(frozen=True)
class Features:
    picture_ids: Tensor  # [pictures], ascending
    vectors: Tensor  # [pictures, size]; the size is 0 when QGen plays blind
    recipe: dict[str, Any]  # how they were made

    @property
    def size(self) -> int:
        return self.vectors.shape[1]

    def of(self, picture_ids: Tensor) -> Tensor:
        rows = torch.searchsorted(self.picture_ids, picture_ids).clamp_max(len(self.picture_ids) - 1)
        missing = picture_ids[self.picture_ids[rows] != picture_ids]
        if len(missing):
            raise GuessWhatError(f"picture {int(missing[0])} has no features; extract them for these games")
        return self.vectors[rows]

    def save(self, path: Path) -> None:
        write_tensors(
            path, "features", {"picture_ids": self.picture_ids, "vectors": self.vectors}, self.recipe
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, recipe = read_tensors(path, "features")
        return cls(tensors["picture_ids"], tensors["vectors"], recipe)
