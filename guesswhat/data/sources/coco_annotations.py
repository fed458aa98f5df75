"""Read one file of COCO annotations: its records, their values, and their boxes.

The file is JSON with three lists of *records*: `images`, `categories`, and `annotations`, which are the
objects' boxes. Annotation tools write this format loosely: a number may come as text, an id as a float, and a
box rotated or with a negative width. The functions here turn such values into plain ones, and coco_scenes.py
joins the records into scenes.
"""

import gzip
import json
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import Box, Scene
from guesswhat.data.sources.census import EDGE_TOLERANCE_PIXELS, NO_AREA
from guesswhat.data.sources.limits import (
    ACCEPTED_FORMATS,
    MAX_ANNOTATION_BYTES,
    MAX_COORDINATE,
    check_json_depth,
    unzipped,
)

Record = dict[str, Any]
RecordId = int | str

# Three reasons for leaving a box out, and what the user can do about each.
CROWD = "crowd boxes"
NOT_IN_PIXELS = "boxes from 0 to 1"
UNKNOWN_ROTATION = "boxes rotated by an unknown rule"
ADVICE = {
    CROWD: "`iscrowd` says that a box holds many objects. If each is a single one, set `iscrowd` to 0",
    NOT_IN_PIXELS: "COCO's boxes are in pixels. Multiply these by the picture's width and height",
    UNKNOWN_ROTATION: "Only CVAT's `attributes.rotation` is understood. Export upright boxes",
}

_LISTS = ("images", "annotations", "categories")
_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON can hold these, but UTF-8 cannot
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]{0,18}))(\.0*)?")  # 7 or 7.0, but not 007


class UnusableBox(Exception):
    """Its text is the reason, in the plural, under which such boxes are counted."""


class AnnotationFile:
    """The records of one file. `name` is what messages about single records call the file."""

    def __init__(self, path: Path, name: str) -> None:
        self.name = name
        content = _read_json(path)
        self._lists = content if isinstance(content, dict) else {}
        lacking = [f"`{key}`" for key in _LISTS if not isinstance(self._lists.get(key), list)]
        if lacking:
            raise GuessWhatError(
                f"{path}: this is JSON, but not in COCO format: it has no list of {' or '.join(lacking)}. "
                "Export in COCO format"
            )

    def records(self, kind: str) -> Iterator[tuple[str, Record]]:
        """Yield the place and the content of each record of one list. A place is like `a.json: images[3]`."""
        for index, record in enumerate(self._lists[kind]):
            yield f"{self.name}: {kind}[{index}]", record if isinstance(record, dict) else {}


def as_number(value: Any) -> float | None:
    """Return a number, even if it is written as text. Anything else, NaN and a huge number give None."""
    if isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) <= MAX_COORDINATE else None  # the comparison is false for NaN


def as_text(value: Any) -> str | None:
    """Return a string or a number as text. Anything else, and blank text, gives None."""
    text = str(value) if type(value) in (str, int, float) else ""
    return text if text.strip() and not _SURROGATE.search(text) else None


def as_name(value: Any) -> str | None:
    """Return `as_text` of a value, with one encoding for each accent."""
    text = as_text(value)
    return normalize("NFC", text) if text else None


def as_id(value: Any) -> RecordId | None:
    """Return the same id for 7, 7.0 and "7". Any other text is an id as it stands."""
    text = as_text(value)
    if text is None:
        return None
    match = _WHOLE_NUMBER.fullmatch(text)
    if match and abs(int(match[1])) < 2**63:
        return int(match[1])
    return text


def read_box(annotation: Record) -> tuple[Box, list[str]]:
    """Return an annotation's upright box and a note for each repair, or raise UnusableBox."""
    outline = annotation.get("segmentation")  # only its kind; see `_without_outline`
    attributes = annotation.get("attributes")
    if not isinstance(attributes, dict):
        attributes = {}
    repairs = []

    crowd_flag = annotation.get("iscrowd")
    if crowd_flag in (True, "true", "True") or as_number(crowd_flag):
        # CVAT flags every mask as a crowd. Its annotations are known by the attribute `occluded`.
        is_mask_from_cvat = outline == "mask" and "occluded" in attributes
        if not is_mask_from_cvat:
            raise UnusableBox(CROWD)
        repairs.append("masks that CVAT flags as crowds")

    x, y, width, height = _four_numbers(annotation)
    if not width or not height:
        raise UnusableBox(NO_AREA)
    if max(abs(x), abs(y), abs(width), abs(height)) <= 1:
        raise UnusableBox(NOT_IN_PIXELS)
    box = (x, y, width, height)
    if width < 0 or height < 0:
        box = (min(x, x + width), min(y, y + height), abs(width), abs(height))
        repairs.append("boxes drawn from another corner")

    degrees = as_number(attributes.get("rotation"))
    if degrees and not outline:  # the box of a mask or polygon is already that of the rotated shape
        box = _around_rotated(box, degrees)
        repairs.append("rotated boxes, made upright")
    return box, repairs


def boxes_are_corners(scenes: Sequence[Scene]) -> bool:
    """Return whether the boxes seem to be x1, y1, x2, y2, and not COCO's x, y, width, height.

    They do if all fit their pictures as corners, while a fifth of them, and at least 3, overhang otherwise.
    """
    boxes = 0
    overhanging = 0
    for picture, objects in scenes:
        right_edge = picture.width + EDGE_TOLERANCE_PIXELS
        bottom_edge = picture.height + EDGE_TOLERANCE_PIXELS
        for obj in objects:
            x, y, third, fourth = obj.bbox
            fits_as_corners = x < third <= right_edge and y < fourth <= bottom_edge
            if not fits_as_corners:
                return False
            boxes += 1
            if x + third > right_edge or y + fourth > bottom_edge:
                overhanging += 1
    return overhanging >= max(3, boxes / 5)


def _read_json(path: Path) -> Any:
    """Parse an annotation file, gzipped or not. Every error is worded for the user."""
    try:
        text = _read_text(path)
        return json.loads(text, object_hook=_without_outline)  # unlike msgspec, it reads NaN and Infinity
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GuessWhatError(f"{path}, line {line}: this is not UTF-8 JSON. {ACCEPTED_FORMATS}") from error
    except json.JSONDecodeError as error:
        is_cut_short = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        cause = "it ends too early" if is_cut_short else f"it goes wrong at column {error.colno}"
        raise GuessWhatError(
            f"{path}, line {error.lineno}: this is not UTF-8 JSON: {cause}. {ACCEPTED_FORMATS}"
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GuessWhatError(f"{path}: the file is cut short or damaged ({error})") from error
    except OSError as error:
        raise GuessWhatError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise GuessWhatError(f"{path}: {error}") from error


def _read_text(path: Path) -> str:
    """Return a file's text. Its size is checked first, so that a file past the limit is never in memory."""
    with unzipped(path) as file:
        size = path.stat().st_size
        if isinstance(file, gzip.GzipFile):
            size = file.seek(MAX_ANNOTATION_BYTES + 1)  # unpacks up to there or to the end, and keeps nothing
        if size > MAX_ANNOTATION_BYTES:
            raise ValueError(f"it is larger than {MAX_ANNOTATION_BYTES:,} bytes")
        file.seek(0)
        content = file.read()
    text = content.decode("utf-8-sig")
    check_json_depth(content)
    return text


def _without_outline(record: Record) -> Record:
    """Replace an object's outline by its kind, "mask" or "polygon". Outlines are most of a file's memory."""
    outline = record.get("segmentation")
    if outline == [[]]:
        record["segmentation"] = None
    elif outline:
        record["segmentation"] = "mask" if isinstance(outline, dict) else "polygon"
    return record


def _four_numbers(annotation: Record) -> list[float]:
    """Return the numbers of an annotation's `bbox`, or raise UnusableBox."""
    values = annotation.get("bbox")
    if not isinstance(values, list) or len(values) not in (4, 5):
        raise UnusableBox("annotations whose `bbox` is not four numbers")
    numbers = []
    for value in values:
        number = as_number(value)
        if number is None:
            raise UnusableBox("boxes with a value that is infinite, too large or no number")
        numbers.append(number)
    # A fifth number is an angle. Tools differ in its pivot and unit, and in whether x and y are the centre.
    if len(numbers) == 5 or as_number(annotation.get("rotation")) or as_number(annotation.get("angle")):
        raise UnusableBox(UNKNOWN_ROTATION)
    return numbers


def _around_rotated(box: Box, degrees: float) -> Box:
    """Return the upright box around one that is turned about its centre. CVAT stores the unturned box."""
    x, y, width, height = box
    cos = abs(math.cos(math.radians(degrees)))
    sin = abs(math.sin(math.radians(degrees)))
    new_width = round(width * cos + height * sin, 6)
    new_height = round(width * sin + height * cos, 6)
    return x + (width - new_width) / 2, y + (height - new_height) / 2, new_width, new_height
