"""Read one file of COCO annotations: its records, their values, and their boxes.

The file is JSON with three lists of *records*: `images`, `categories`, and `annotations`, which are the
objects' boxes. Annotation tools, such as the widely used CVAT, write this format loosely: a number may come
as text, an id as a float, and a box rotated or with a negative width. The functions here turn such values
into plain ones. coco_scenes.py then joins the records into *scenes*, each a picture with its objects.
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
    ADVICE_ON_FORMATS,
    MAX_ANNOTATION_BYTES,
    MAX_COORDINATE,
    check_json_depth,
    open_decompressed,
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
_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON can escape a lone surrogate, but UTF-8 cannot encode one
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]{0,18}))(\.0*)?")  # 7 or 7.0, but not 007


class UnusableBox(Exception):
    """Raised for a box that must be left out.

    The message is a plural phrase, such as "crowd boxes". The caller counts the exceptions by their message,
    and tells the user, for example, "12 crowd boxes".
    """


class AnnotationFile:
    """One parsed file of annotations, which is known to have COCO's three lists."""

    def __init__(self, path: Path, name: str) -> None:
        """Read the file at `path`. `name` is a short form of the path, for messages to the user."""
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
        """Yield each record of the list `kind`, after its *place*: a label such as `a.json: images[3]`.

        An item that is not a JSON object is yielded as an empty record, which the caller then leaves out.
        """
        for index, record in enumerate(self._lists[kind]):
            yield f"{self.name}: {kind}[{index}]", record if isinstance(record, dict) else {}


def as_number(value: Any) -> float | None:
    """Return a number, or text such as "7", as a float. NaN, a huge number and a non-number give None."""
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
    """Return `as_text` of a value in Unicode's normal form NFC, so that names that look equal are equal."""
    text = as_text(value)
    return normalize("NFC", text) if text else None


def as_id(value: Any) -> RecordId | None:
    """Return the same id for 7, 7.0 and "7". Other text, and an integer beyond 64 bits, stays text."""
    text = as_text(value)
    if text is None:
        return None
    match = _WHOLE_NUMBER.fullmatch(text)
    if match and abs(int(match[1])) < 2**63:
        return int(match[1])
    return text


def read_box(annotation: Record) -> tuple[Box, list[str]]:
    """Return an annotation's axis-aligned box and a note for each repair, or raise UnusableBox."""
    # In the file, `segmentation` is the object's outline. While the JSON was parsed, `_keep_outline_kind`
    # replaced it with "mask" or "polygon". It is None or empty if the object has no outline.
    outline_kind = annotation.get("segmentation")
    attributes = annotation.get("attributes")
    if not isinstance(attributes, dict):
        attributes = {}
    repairs = []

    crowd_flag = annotation.get("iscrowd")
    if crowd_flag in (True, "true", "True") or as_number(crowd_flag):
        # In COCO, a crowd is one box around many objects. But CVAT sets the flag on every mask, even that of
        # a single object. An annotation is recognised as CVAT's by its attribute `occluded`.
        is_mask_from_cvat = outline_kind == "mask" and "occluded" in attributes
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

    # CVAT stores a rotated box as the unrotated box and an angle. With a mask or a polygon, however, the box
    # already encloses the rotated shape, and must not be rotated again.
    degrees = as_number(attributes.get("rotation"))
    if degrees and not outline_kind:
        box = _around_rotated(box, degrees)
        repairs.append("rotated boxes, made upright")
    return box, repairs


def boxes_are_corners(scenes: Sequence[Scene]) -> bool:
    """Return whether the boxes seem to be x1, y1, x2, y2, and not COCO's x, y, width, height.

    Two things must hold. Read as corners, every box is valid and fits in its picture. Read in COCO's way, at
    least a fifth of the boxes, and at least 3, reach beyond the picture's right or bottom edge.
    """
    boxes = 0
    overhanging = 0
    for picture, objects in scenes:
        right_edge = picture.width + EDGE_TOLERANCE_PIXELS
        bottom_edge = picture.height + EDGE_TOLERANCE_PIXELS
        for obj in objects:
            x, y, third, fourth = obj.bbox  # the last two are either x2, y2 or width, height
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
        # Python's own parser accepts NaN and Infinity, so such a value costs one box and not the whole file.
        return json.loads(text, object_hook=_keep_outline_kind)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GuessWhatError(f"{path}, line {line}: this is not UTF-8 JSON. {ADVICE_ON_FORMATS}") from error
    except json.JSONDecodeError as error:
        is_cut_short = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        cause = "it ends too early" if is_cut_short else f"it goes wrong at column {error.colno}"
        raise GuessWhatError(
            f"{path}, line {error.lineno}: this is not UTF-8 JSON: {cause}. {ADVICE_ON_FORMATS}"
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GuessWhatError(f"{path}: the file is cut short or damaged ({error})") from error
    except OSError as error:
        raise GuessWhatError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise GuessWhatError(f"{path}: {error}") from error


def _read_text(path: Path) -> str:
    """Return a file's text. Its size is checked first, so that a file past the limit is never in memory."""
    with open_decompressed(path) as file:
        size = path.stat().st_size
        if isinstance(file, gzip.GzipFile):
            # Measure the decompressed size. Seeking decompresses and discards the data on the way, and
            # returns the position that it reached: the end of the data, or one byte past the limit.
            size = file.seek(MAX_ANNOTATION_BYTES + 1)
        if size > MAX_ANNOTATION_BYTES:
            raise ValueError(f"it is larger than {MAX_ANNOTATION_BYTES:,} bytes")
        file.seek(0)
        content = file.read()
    text = content.decode("utf-8-sig")  # UTF-8 that may start with a byte order mark
    check_json_depth(content)
    return text


def _keep_outline_kind(record: Record) -> Record:
    """Replace an object's outline by its kind, "mask" or "polygon". The parser calls this on every dict.

    Only the kind is needed, and the outlines would take most of the parsed file's memory.
    """
    outline = record.get("segmentation")  # a mask is a dict, and polygons are a list of lists of coordinates
    # One polygon without points means "no outline". It needs its own case, because `[[]]` is truthy.
    if outline == [[]]:
        record["segmentation"] = None
    elif outline:
        record["segmentation"] = "mask" if isinstance(outline, dict) else "polygon"
    return record


def _four_numbers(annotation: Record) -> list[float]:
    """Return the four numbers of an annotation's `bbox`, or raise UnusableBox."""
    values = annotation.get("bbox")
    # Five numbers pass this test only to be refused below, with a more helpful reason: the box is rotated.
    if not isinstance(values, list) or len(values) not in (4, 5):
        raise UnusableBox("annotations whose `bbox` is not four numbers")
    numbers = []
    for value in values:
        number = as_number(value)
        if number is None:
            raise UnusableBox("boxes with a value that is infinite, too large or no number")
        numbers.append(number)
    # Some tools give an angle as a fifth number, or under the annotation's own key `rotation` or `angle`.
    # They differ in its pivot and unit, and in whether x and y are the centre, so such a box is left out.
    # Only CVAT's `attributes.rotation` has a known meaning, and `read_box` applies that one.
    if len(numbers) == 5 or as_number(annotation.get("rotation")) or as_number(annotation.get("angle")):
        raise UnusableBox(UNKNOWN_ROTATION)
    return numbers


def _around_rotated(box: Box, degrees: float) -> Box:
    """Rotate `box` about its centre, and return the smallest axis-aligned box that encloses the result."""
    x, y, width, height = box
    cos = abs(math.cos(math.radians(degrees)))
    sin = abs(math.sin(math.radians(degrees)))
    new_width = round(width * cos + height * sin, 6)
    new_height = round(width * sin + height * cos, 6)
    return x + (width - new_width) / 2, y + (height - new_height) / 2, new_width, new_height
