"""Stored image features of whole pictures, and of *crops*: the parts of a picture within the objects' boxes.

A frozen pretrained network computes them once (see images/extraction.py), so training never opens a picture.
QGen, the model that asks, sees the features of the whole picture. If `features.objects` is true, the Oracle
(which answers) and the Guesser (which picks an object) see the features of the crops.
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

CROPS_FILE = "crops.safetensors"  # the name of the crops' file, within `paths.OBJECTS`


@dataclass(frozen=True)
class Features:
    """The features of whole pictures, looked up by picture id."""

    picture_ids: Tensor  # [pictures], ascending
    vectors: Tensor  # [pictures, size]. The size is 0 if QGen plays without seeing the picture
    recipe: dict[str, Any]  # the network and its preprocessing, so that new pictures can be encoded alike

    @property
    def size(self) -> int:
        return self.vectors.shape[1]

    def of(self, picture_ids: Tensor) -> Tensor:
        """Return the features [len(picture_ids), size] of these pictures."""
        # For an unknown id, the binary search gives the row of another picture. The next line detects that.
        rows = torch.searchsorted(self.picture_ids, picture_ids).clamp_max(len(self.picture_ids) - 1)
        missing = picture_ids[self.picture_ids[rows] != picture_ids]
        if len(missing):
            raise GuessWhatError(f"picture {int(missing[0])} has no features; extract them for these games")
        return self.vectors[rows]

    def save(self, path: Path) -> None:
        tensors = {"picture_ids": self.picture_ids, "vectors": self.vectors}
        write_tensors(path, "features", tensors, self.recipe)

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, recipe = read_tensors(path, "features")
        return cls(tensors["picture_ids"], tensors["vectors"], recipe)


@dataclass(frozen=True)
class Crops:
    """The features of the objects' crops, looked up by picture id and box."""

    picture_ids: Tensor  # [objects]
    boxes: Tensor  # [objects, 4], in pixels. They serve as keys, so they must equal the games' boxes exactly
    vectors: Tensor  # [objects, size]
    recipe: dict[str, Any]  # as in `Features`

    def rows(self, picture_ids: Iterable[int], boxes: Iterable[Sequence[float]]) -> Tensor:
        """Return the row in `vectors` of each object, given its picture's id and its box."""
        rows = []
        for picture_id, box in zip(picture_ids, boxes, strict=True):
            row = self._row_of.get((picture_id, tuple(box)))
            if row is None:
                raise GuessWhatError(
                    f"picture {picture_id} has an object with no vector; extract them for these games"
                )
            rows.append(row)
        return torch.tensor(rows)

    def of(self, game: Game) -> Tensor:
        """Return the features [objects, size] of a game's objects."""
        boxes = [obj.bbox for obj in game.objects]
        return self.vectors[self.rows([game.picture.id] * len(boxes), boxes)]

    def save(self, path: Path) -> None:
        tensors = {"picture_ids": self.picture_ids, "boxes": self.boxes, "vectors": self.vectors}
        write_tensors(path, "crops", tensors, self.recipe)

    @classmethod
    def load(cls, project: Path = Path()) -> Self | None:
        """Return a project's crops, or None if it uses no crops."""
        path = project / paths.OBJECTS / CROPS_FILE
        if not path.exists():
            return None
        tensors, recipe = read_tensors(path, "crops")
        return cls(tensors["picture_ids"], tensors["boxes"], tensors["vectors"], recipe)

    @cached_property
    def _row_of(self) -> dict[tuple[int, tuple[float, ...]], int]:
        """A lookup table from an object's picture id and box to its row in `vectors`."""
        objects = zip(self.picture_ids.tolist(), self.boxes.tolist(), strict=True)
        return {(picture_id, tuple(box)): row for row, (picture_id, box) in enumerate(objects)}
