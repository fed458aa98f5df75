"""What a pretrained object detector found in each picture, as the stage `detect` stores it.

The player that asks the questions must not see a game's annotated objects, which are the candidates for the
target. It may be given these detections, because they come from the pixels alone. The detector itself is in
images/detector.py.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from guesswhat.config import paths
from guesswhat.data.records import Box, Picture
from guesswhat.storage.formats import read_json, write_json

# COCO names a picture by its id in 12 digits: COCO_val2014_000000000042.jpg, or 000000000042.jpg.
_COCO_NAME = re.compile(r"(COCO_\w+_|\b)0{6}\d{6}(?!\d)")


class Detection(NamedTuple):
    category: str
    box: Box  # x, y, width and height, as fractions of the picture's width and height
    confidence: float


@dataclass(frozen=True)
class Detections:
    """The detections in many pictures. `Detections()` stands for a project that uses no detector."""

    detector: str | None = None  # the detector's name on the Hugging Face hub, or its folder
    knows_coco: bool = False  # whether the detector was trained on COCO
    found: dict[int, list[Detection]] = field(default_factory=dict)  # by picture id, the most confident first

    def save(self, path: Path) -> None:
        write_json(path, "detections", vars(self), indent=None)

    @classmethod
    def load(cls, project: Path = Path()) -> Self:
        """Load a project's detections. A project from an older release has no such file, and gets none."""
        return cls.read(project / paths.DETECTIONS)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Return the detections in this file, or none if there is no such file."""
        if not path.exists():
            return cls()
        content = read_json(path, "detections")
        by_picture = {int(picture_id): from_lists(stored) for picture_id, stored in content["found"].items()}
        return cls(content["detector"], content["knows_coco"], by_picture)


def from_lists(stored: Iterable[list[Any]]) -> list[Detection]:
    """Restore detections that were saved as JSON, which turns tuples into lists."""
    return [Detection(category, tuple(box), confidence) for category, box, confidence in stored]


def are_from_coco(pictures: Iterable[Picture]) -> bool:
    """Return whether any picture has a file name like COCO's.

    If so, a detector that was trained on COCO may have seen these very pictures, and the report says so.
    """
    return any(_COCO_NAME.search(picture.file_name) for picture in pictures)
