"""Read the pictures and boxes that a user passes to an agent, in any of their usual forms.

A box in the wrong format would silently give a wrong game, so boxes that do not fit their picture are
refused, with a message that names the likely mistake.
"""

import io
import logging
import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.images.decoding import BadPicture, DecodedPicture, decode, from_image, to_8_bits
from guesswhat.data.records import Box
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.text import Candidate, Size

log = logging.getLogger(__name__)

AnyPicture = str | PathLike[str] | bytes | IO[bytes] | Image.Image | np.ndarray[Any, Any] | Tensor

_BOX_FORMATS = ("xywh", "xyxy", "cxcywh")  # as torchvision names them
# How far a box may stick out of its picture, as a share of the picture's width or height. Up to _ROUNDING is
# always accepted. Up to _OVERHANG is accepted too, unless all the boxes would fit after a likely mistake is
# undone, such as a swap of the picture's width and height.
_ROUNDING = 0.02
_OVERHANG = 0.1
_CHANNELS = (1, 3, 4)  # grey, RGB and RGBA
# The value of a white pixel, by NumPy's `dtype.kind`: float, boolean, unsigned integer and signed integer.
_WHITE = {"f": 1, "b": 1, "u": 255, "i": 255}


def read_picture(picture: AnyPicture) -> DecodedPicture:
    """Return the picture upright and in RGB, from a path, an open file, its bytes, an image or an array."""
    try:
        if isinstance(picture, str | PathLike):
            with Path(picture).expanduser().open("rb") as file:
                return decode(file)
        if isinstance(picture, bytes | bytearray | memoryview):
            return decode(io.BytesIO(picture))
        if isinstance(picture, Image.Image):
            return from_image(picture)
        if isinstance(picture, io.TextIOBase):
            raise BadPicture('it is open as text; open it with "rb"')
        if hasattr(picture, "read"):
            return decode(_from_start(picture))
    except (OSError, BadPicture) as error:
        name = picture if isinstance(picture, str | PathLike) else "picture"
        raise GuessWhatError(f"{name}: cannot be read as a picture ({error})") from error
    pixels = picture.numpy(force=True) if isinstance(picture, Tensor) else np.asarray(picture)
    return from_image(_from_array(pixels))


def _from_start(file: Any) -> IO[bytes]:
    """Return an open file's content in memory, from the start even if it has just been written or read.

    A stream that cannot seek, such as a download, is read from where it is.
    """
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)
    return io.BytesIO(file.read())


def _from_array(pixels: np.ndarray[Any, Any]) -> Image.Image:
    """Return the image in an array, whose channels may come last or, as in torchvision, first."""
    given_shape = pixels.shape
    if pixels.ndim == 3 and pixels.shape[2] not in _CHANNELS:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    has_image_shape = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in _CHANNELS)
    if pixels.size and has_image_shape:
        if pixels.dtype == np.uint16:
            pixels = to_8_bits(pixels)
        white = _WHITE.get(pixels.dtype.kind)
        if white and pixels.min() >= 0 and pixels.max() <= white:
            return Image.fromarray((pixels * (255 / white)).round().astype(np.uint8))
    raise GuessWhatError(
        f"picture: {pixels.dtype} of shape {given_shape} is not allowed; use a path, an open file, a Pillow "
        "image, or an RGB array [height, width, 3] of whole numbers from 0 to 255, or of floats from 0 to 1"
    )


def read_objects(
    objects: Sequence[Candidate],
    size: Size | Sequence[Size],
    vocabulary: Vocabulary,
    box_format: str | None = None,
    name: str = "objects",
) -> list[tuple[str, Box]]:
    """Check a user's objects. Return each one's category, and its box as x, y, width and height.

    A category is respelled as in the training data, so `Cat` becomes `cat`. `size` is the picture's width and
    height, or a list with one such pair for each object. `name` is what error messages call the argument.
    """
    # `box_format` may also be an enum, such as torchvision's `BoundingBoxFormat.XYXY`.
    format_name = str(getattr(box_format, "name", box_format or "xywh")).lower()
    if format_name not in _BOX_FORMATS:
        raise GuessWhatError(
            f"box_format: {box_format!r} is not allowed; use one of {', '.join(_BOX_FORMATS)}"
        )
    categories = []
    given_boxes = []
    for index, candidate in enumerate(objects):
        category, box = _read_candidate(candidate, f"{name}[{index}]")
        known_category = vocabulary.known_as(category)
        if not vocabulary.category(known_category):  # an unknown category has the number 0
            log.warning(
                "%s[%d]: the agent never saw the category %r in training, so it uses only the object's box",
                name,
                index,
                category,
            )
        categories.append(known_category)
        given_boxes.append(box)
    if not given_boxes:
        raise GuessWhatError(f"{name}: the list is empty")

    boxes = [_as_xywh(box, format_name) for box in given_boxes]
    # A user who names no format may have meant "xyxy". That reading is used only to diagnose the mistake.
    as_corners = [_as_xywh(box, "xyxy") for box in given_boxes] if box_format is None else None
    _check_boxes(boxes, _read_sizes(size, len(boxes)), as_corners, name)
    return list(zip(categories, boxes, strict=True))


def _read_candidate(candidate: Any, name: str) -> tuple[str, Box]:
    """Return a category and four finite numbers, or refuse the candidate."""
    try:
        category, (first, second, third, fourth) = candidate
        box = (float(first), float(second), float(third), float(fourth))
        if isinstance(category, str) and all(math.isfinite(value) for value in box):
            return category, box
    except (TypeError, ValueError):
        pass
    raise GuessWhatError(f"{name}: {candidate!r} is not allowed; use (category, (x, y, width, height))")


def _as_xywh(box: Box, format_name: str) -> Box:
    if format_name == "xyxy":
        left, top, right, bottom = box
        return left, top, right - left, bottom - top
    if format_name == "cxcywh":
        centre_x, centre_y, width, height = box
        return centre_x - width / 2, centre_y - height / 2, width, height
    return box


def _read_sizes(size: Size | Sequence[Size], count: int) -> list[Size]:
    """Return a picture's size for each of `count` objects, given one size for all or a list of sizes."""
    try:
        sizes = np.asarray(size, float)
        if sizes.shape in ((2,), (count, 2)) and (sizes > 0).all() and np.isfinite(sizes).all():
            return [(width, height) for width, height in np.broadcast_to(sizes, (count, 2)).tolist()]
    except (TypeError, ValueError):
        pass
    raise GuessWhatError(f"size: {size!r} is not allowed; use the picture's (width, height), in pixels")


def _check_boxes(boxes: list[Box], sizes: list[Size], as_corners: list[Box] | None, name: str) -> None:
    """Refuse boxes that do not fit their pictures.

    `as_corners` has the boxes that result if the user's numbers are read as "xyxy". It is None if the user
    named a format.
    """
    # Numbers that are all about 1 or less, in a picture larger than that, are normalised coordinates.
    if np.abs(boxes).max() < 1.5 < np.min(sizes):
        raise GuessWhatError(
            f"{name}: the boxes run from 0 to 1, and must be in pixels. Multiply them by the picture's size"
        )
    misfits = _misfits(boxes, sizes, _ROUNDING)
    if not misfits:
        return

    # Some box sticks out. Look for a mistake whose correction would make all the boxes fit.
    causes = []
    if as_corners and not _misfits(as_corners, sizes, slack=0):
        causes.append('they are two corners, which need box_format="xyxy"')
    if not _misfits(boxes, [(height, width) for width, height in sizes], slack=0):
        causes.append("width and height are swapped: `size` is (width, height), of the upright picture")
    if causes:
        advice = f"All would fit if {', or if '.join(causes)}"
    else:
        # No mistake explains it, so the boxes may only be drawn loosely. Refuse just those that are far out.
        misfits = _misfits(boxes, sizes, _OVERHANG)
        advice = f"Name their box_format: {', '.join(_BOX_FORMATS)}"
    if misfits:
        index = misfits[0]
        raise GuessWhatError(
            f"{name}[{index}]: x, y, width and height are {_comma_separated(boxes[index])}: "
            f"no box in a picture of size ({_comma_separated(sizes[index])}). {advice}"
        )


def _misfits(boxes: list[Box], sizes: list[Size], slack: float) -> list[int]:
    """Return the indices of the boxes that have a negative width or height, or stick out too far.

    A box may stick out by one pixel, plus the share `slack` of the picture's width or height.
    """
    starts = np.array(boxes)[:, :2]  # [boxes, 2]: x and y
    extents = np.array(boxes)[:, 2:]  # [boxes, 2]: width and height
    sides = np.array(sizes)  # [boxes, 2]: the picture's width and height
    overhang = np.maximum(-starts, starts + extents - sides)  # [boxes, 2]: in pixels, along x and y
    is_wrong = (overhang > 1 + slack * sides) | (extents < 0)
    return np.flatnonzero(is_wrong.any(1)).tolist()


def _comma_separated(values: Sequence[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)
