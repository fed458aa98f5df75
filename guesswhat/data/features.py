"""The image vectors, found by picture id.

The backbone's vector of each object's crop, found by its picture and box.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import Game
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


FILE = "crops.safetensors"


@dataclass(frozen=True)
class Crops:
    picture_ids: Tensor  # [objects]
    boxes: Tensor  # [objects, 4], as the games have them
    vectors: Tensor  # [objects, size]
    recipe: dict[str, Any]  # how they were made

    @cached_property
    def _rows(self) -> dict[tuple[float, ...], int]:
        keys = zip(self.picture_ids.tolist(), self.boxes.tolist(), strict=True)
        return {(picture, *box): row for row, (picture, box) in enumerate(keys)}

    def rows(self, picture_ids: Iterable[int], boxes: Iterable[Sequence[float]]) -> Tensor:
        try:
            return torch.tensor([self._rows[own, *box] for own, box in zip(picture_ids, boxes, strict=True)])
        except KeyError as error:
            raise GuessWhatError(
                f"picture {error.args[0][0]} has an object with no vector; extract them for these games"
            ) from None

    def of(self, game: Game) -> Tensor:
        return self.vectors[self.rows([game.picture.id] * len(game.objects), (o.bbox for o in game.objects))]

    def save(self, path: Path) -> None:
        tensors = {"picture_ids": self.picture_ids, "boxes": self.boxes, "vectors": self.vectors}
        write_tensors(path, "crops", tensors, self.recipe)

    @classmethod
    def load(cls, project: Path = Path()) -> Self | None:
        """Return the project's, unless its players see no objects."""
        if not (path := project / paths.OBJECTS / FILE).exists():
            return None
        tensors, recipe = read_tensors(path, "crops")
        return cls(**tensors, recipe=recipe)
