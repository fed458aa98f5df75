"""Read one annotation file into records, and their loosely written values into plain ones.

An annotation's box, as its tool means it.
"""

import gzip
import json
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from unicodedata import normalize

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import Box, Picture
from guesswhat.data.sources.census import NO_AREA
from guesswhat.data.sources.limits import COORDINATE, FORMATS, INSTANCES_BYTES, check_depth, unzipped

Record = dict[str, Any]
Key = int | str

_LISTS = ("images", "annotations", "categories")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Tally:
    """Counts records by reason, and notes where the first of each is."""

    def __init__(self) -> None:
        self.counts, self.first = Counter[str](), dict[str, str]()

    def add(self, reason: str, place: str) -> None:
        self.counts[reason] += 1
        self.first.setdefault(reason, place)


class Instances:
    def __init__(self, path: Path, name: str) -> None:
        self.name, self._content = name, _decode(path)
        lists = self._content if isinstance(self._content, dict) else {}
        if lacking := [f"`{key}`" for key in _LISTS if not isinstance(lists.get(key), list)]:
            raise GuessWhatError(
                f"{path}: this is JSON, but not in COCO format: it has no list of {' or '.join(lacking)}. "
                "Export in COCO format"
            )

    def records(self, kind: str) -> Iterator[tuple[str, Record]]:
        """Yield each record with its place."""
        for index, record in enumerate(self._content[kind]):
            yield f"{self.name}: {kind}[{index}]", record if isinstance(record, dict) else {}


def _decode(path: Path) -> Any:
    try:
        with unzipped(path) as file:
            # Measured first, so that a file past the limit is never held in memory.
            size = file.seek(INSTANCES_BYTES + 1) if isinstance(file, gzip.GzipFile) else path.stat().st_size
            if size > INSTANCES_BYTES:
                raise ValueError(f"it is larger than {INSTANCES_BYTES:,} bytes")
            file.seek(0)
            content = file.read()
        text = content.decode("utf-8-sig")
        check_depth(content)
        del content
        return json.loads(text, object_hook=_without_outline)  # unlike msgspec, it reads NaN and Infinity
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GuessWhatError(f"{path}, line {line}: this is not UTF-8 JSON. {FORMATS}") from error
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        cause = "it ends too early" if is_cut else f"it goes wrong at column {error.colno}"
        raise GuessWhatError(
            f"{path}, line {error.lineno}: this is not UTF-8 JSON: {cause}. {FORMATS}"
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GuessWhatError(f"{path}: the file is cut short or damaged ({error})") from error
    except (OSError, ValueError) as error:
        raise GuessWhatError(f"{path}: {getattr(error, 'strerror', error)}") from error


def _without_outline(record: Record) -> Record:
    """Outlines are most of a file. Only their kind is kept."""
    if outline := record.get("segmentation"):
        record["segmentation"] = "mask" if isinstance(outline, dict) else outline != [[]] and "polygon"
    return record


def as_number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and abs(number := float(value)) <= COORDINATE:  # NaN is not
            return number
    return None


def as_text(value: Any) -> str | None:
    text = str(value) if type(value) in (str, int, float) else ""
    return text if text.strip() and not _SURROGATE.search(text) else None


def as_name(value: Any) -> str | None:
    return (text := as_text(value)) and normalize("NFC", text)


def as_key(value: Any) -> Key | None:
    """7, 7.0 and "7" are one id. Any other text is an id of its own."""
    whole = re.fullmatch(r"(-?(?:0|[1-9][0-9]{0,18}))(\.0*)?", text := as_text(value) or "")
    if whole and abs(number := int(whole[1])) < 2**63:
        return number
    return text or None


CROWD, SHARES, TURNED = "crowd boxes", "boxes from 0 to 1", "boxes rotated by an unknown rule"
ADVICE = {
    CROWD: "`iscrowd` says that a box holds many objects. If each is a single one, set `iscrowd` to 0",
    SHARES: "COCO's boxes are in pixels. Multiply these by the picture's width and height",
    TURNED: "Only CVAT's `attributes.rotation` is understood. Export upright boxes",
}


class Unusable(Exception):
    """Its text names the kind of box, in the plural."""


def read_box(annotation: Record) -> tuple[Box, list[str]]:
    """Return the upright box, and all that was odd about it."""
    attributes, outline, odd = annotation.get("attributes"), annotation.get("segmentation"), []
    attributes = attributes if isinstance(attributes, dict) else {}
    if (flag := annotation.get("iscrowd")) in (True, "true", "True") or as_number(flag):
        if outline != "mask" or "occluded" not in attributes:  # CVAT gives each annotation that attribute
            raise Unusable(CROWD)
        odd.append("masks that CVAT flags as crowds")

    x, y, width, height = _numbers(annotation)
    if not width or not height:
        raise Unusable(NO_AREA)
    if max(map(abs, (x, y, width, height))) <= 1:
        raise Unusable(SHARES)
    if min(width, height) < 0:
        x, y, width, height = min(x, x + width), min(y, y + height), abs(width), abs(height)
        odd.append("boxes drawn from another corner")
    # The box of a mask or polygon is already that of the rotated shape.
    if not outline and (degrees := as_number(attributes.get("rotation"))):
        return _around_rotated((x, y, width, height), degrees), [*odd, "rotated boxes, made upright"]
    return (x, y, width, height), odd


def _numbers(annotation: Record) -> list[float]:
    if not isinstance(written := annotation.get("bbox"), list) or len(written) not in (4, 5):
        raise Unusable("annotations whose `bbox` is not four numbers")
    numbers = [number for number in map(as_number, written) if number is not None]
    if len(numbers) < len(written):
        raise Unusable("boxes with a value that is infinite, too large or no number")
    # Tools differ in the pivot, in the unit of the angle, and in whether x and y are then the centre.
    if len(numbers) == 5 or any(as_number(annotation.get(key)) for key in ("rotation", "angle")):
        raise Unusable(TURNED)
    return numbers


def _around_rotated(box: Box, degrees: float) -> Box:
    """CVAT stores a box as it was before it was turned about its centre."""
    x, y, width, height = box
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    wide, high = round(width * cos + height * sin, 6), round(width * sin + height * cos, 6)
    return x + (width - wide) / 2, y + (height - high) / 2, wide, high


def are_corners(boxes: Sequence[tuple[Picture, Box]]) -> bool:
    """Tell whether all boxes fit their pictures as x1, y1, x2, y2, while a fifth do not as COCO's boxes."""
    overhanging = 0
    for picture, (x, y, third, fourth) in boxes:
        right, bottom = picture.width + 1, picture.height + 1
        if not (x < third <= right and y < fourth <= bottom):
            return False
        overhanging += x + third > right or y + fourth > bottom
    return overhanging >= max(3, len(boxes) / 5)
