"""What a detector found in each picture. A questioner may know this, unlike a game's own objects."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from guesswhat.config import paths
from guesswhat.data.records import Box, Picture
from guesswhat.storage.formats import read_json, write_json


class Detection(NamedTuple):
    category: str
    box: Box  # in shares of the picture's width and height
    confidence: float


def from_lists(stored: Iterable[list[Any]]) -> list[Detection]:
    return [Detection(category, tuple(box), confidence) for category, box, confidence in stored]


@dataclass(frozen=True)
class Detections:
    detector: str | None = None  # None where nothing uses one
    knows_coco: bool = False  # whether it was trained on COCO
    found: dict[int, list[Detection]] = field(default_factory=dict)  # by picture id, the surest first

    def save(self, path: Path) -> None:
        write_json(path, "detections", vars(self), indent=None)

    @classmethod
    def of(cls, project: Path = Path()) -> Self:
        """A project of an earlier release has none."""
        if not (path := project / paths.DETECTIONS).exists():
            return cls()
        content = read_json(path, "detections")
        found = {int(picture): from_lists(own) for picture, own in content.pop("found").items()}
        return cls(**content, found=found)


def are_from_coco(pictures: Iterable[Picture]) -> bool:
    """Tell whether any picture is named as COCO names its own."""
    return any(re.search(r"(COCO_\w+_|\b)0{6}\d{6}(?!\d)", picture.file_name) for picture in pictures)
