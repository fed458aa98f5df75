"""An annotation's box, as its tool means it."""

import math
from collections.abc import Sequence

from guesswhat.data.games.records import Box, Picture
from guesswhat.data.sources.census import NO_AREA
from guesswhat.data.sources.coco.instances import Record, as_number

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
