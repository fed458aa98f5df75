"""Pictures and boxes as a caller hands them over. What cannot be right is refused."""

import io
import logging
import math
from collections.abc import Mapping, Sequence, Set
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.images.decoding import BadPicture, Decoded, decode, from_image, to_8_bits
from guesswhat.data.records import Box
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.text import Candidate, Size

log = logging.getLogger(__name__)

AnyPicture = str | PathLike[str] | bytes | IO[bytes] | Image.Image | np.ndarray[Any, Any] | Tensor

_FORMATS = {
    "xywh": lambda x, y, width, height: (x, y, width, height),
    "xyxy": lambda x1, y1, x2, y2: (x1, y1, x2 - x1, y2 - y1),
    "cxcywh": lambda x, y, width, height: (x - width / 2, y - height / 2, width, height),
}
_ROUNDING, _OVERHANG = 0.02, 0.1  # shares of a picture's side by which a box may pass its edge


def read_picture(picture: AnyPicture) -> Decoded:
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
    """Return all of an open file, also if it has just been written or read. A download cannot rewind."""
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)
    return io.BytesIO(file.read())


def read_list(values: Any, count: int | None, requirement: str) -> list[Any]:
    """Return the plain values of a list, a tuple, an array, a tensor or a Series.

    Anything else is refused with the `requirement`. Iterating over a dict or a DataFrame would give its keys,
    and a set has no order.
    """
    is_list = not isinstance(values, str | bytes | Mapping | Set) and not hasattr(values, "columns")
    if not (is_list and hasattr(values, "__len__") and getattr(values, "ndim", None) != 0):
        raise GuessWhatError(f"{requirement}; this is a {type(values).__name__}")
    if count is not None and len(values) != count:
        raise GuessWhatError(f"{requirement}; this one has {len(values)}")
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def read_whole_number(name: str, value: Any, least: int, most: int | None = None) -> int:
    """Return a Python integer, also for one of NumPy or torch."""
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if type(number) is int and least <= number and (most is None or number <= most):
        return number
    allowed = f"a whole number of {least} or more" if most is None else f"{least} to {most}"
    raise GuessWhatError(f"{name}: {value!r} is not allowed; use {allowed}")


def _from_array(pixels: np.ndarray[Any, Any]) -> Image.Image:
    shape, channels = pixels.shape, (1, 3, 4)
    if pixels.ndim == 3 and shape[2] not in channels:  # as torchvision has them
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.size and (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in channels)):
        if pixels.dtype == np.uint16:
            pixels = to_8_bits(pixels)
        top = {"f": 1, "b": 1, "u": 255, "i": 255}.get(pixels.dtype.kind)
        if top and pixels.min() >= 0 and pixels.max() <= top:
            pixels = (pixels * (255 / top)).round().astype(np.uint8)
            return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    raise GuessWhatError(
        f"picture: {pixels.dtype} of shape {shape} is not allowed; use a path, an open file, a Pillow image, "
        "or an RGB array [height, width, 3] of whole numbers from 0 to 255, or of floats from 0 to 1"
    )


def read_sizes(size: Size | Sequence[Size], count: int) -> list[Size]:
    """`size` is one picture's, or holds one for each of `count` objects."""
    try:
        sizes = np.asarray(size, float)
        if sizes.shape in ((2,), (count, 2)) and (sizes > 0).all() and np.isfinite(sizes).all():
            return [(width, height) for width, height in np.broadcast_to(sizes, (count, 2)).tolist()]
    except (TypeError, ValueError):
        pass
    raise GuessWhatError(f"size: {size!r} is not allowed; use the picture's (width, height), in pixels")


def read_objects(
    objects: Sequence[Candidate],
    size: Size | Sequence[Size],
    vocabulary: Vocabulary,
    box_format: str | None = None,
    name: str = "objects",
) -> list[tuple[str, Box]]:
    """Return each category as training spelled it, with its box as x, y, width and height."""
    kind = str(getattr(box_format, "name", box_format or "xywh")).lower()  # torchvision's enum serves too
    if kind not in _FORMATS:
        raise GuessWhatError(f"box_format: {box_format!r} is not allowed; use one of {', '.join(_FORMATS)}")
    categories, written = [], []
    for index, candidate in enumerate(objects):
        try:
            category, (a, b, c, d) = candidate
            written.append([float(value) for value in (a, b, c, d)])
            if not isinstance(category, str) or not all(map(math.isfinite, written[-1])):
                raise ValueError
        except (TypeError, ValueError):
            raise GuessWhatError(
                f"{name}[{index}]: {candidate!r} is not allowed; use (category, (x, y, width, height))"
            ) from None
        categories.append(known := vocabulary.known_as(category))
        if not vocabulary.category(known):
            log.warning(
                "%s[%d]: training never saw the category %r, so only its box tells", name, index, category
            )
    if not written:
        raise GuessWhatError(f"{name}: the list is empty")
    boxes, sizes = [_FORMATS[kind](*own) for own in written], read_sizes(size, len(written))
    corners = [_FORMATS["xyxy"](*own) for own in written]
    if fault := _fault(boxes, sizes, corners if box_format is None else None):
        raise GuessWhatError(f"{name}{fault}")
    return list(zip(categories, boxes, strict=True))


def _fault(boxes: list[Box], sizes: list[Size], as_corners: list[Box] | None) -> str | None:
    """A box may overhang a little, unless all of them fit when they are read in another way."""

    def misfits(boxes: list[Box], sizes: list[Size], slack: float) -> list[int]:
        own, sides = np.array(boxes), np.array(sizes)
        beyond = np.maximum(-own[:, :2], own[:, :2] + own[:, 2:] - sides) > 1 + slack * sides
        return np.flatnonzero((beyond | (own[:, 2:] < 0)).any(1)).tolist()

    if np.abs(boxes).max() < 1.5 < np.min(sizes):
        return ": the boxes run from 0 to 1, and must be in pixels. Multiply them by the picture's size"
    if not (odd := misfits(boxes, sizes, _ROUNDING)):
        return None
    causes = []
    if as_corners and not misfits(as_corners, sizes, 0):
        causes.append('they are two corners, which need box_format="xyxy"')
    if not misfits(boxes, [(height, width) for width, height in sizes], 0):
        causes.append("width and height are swapped: `size` is (width, height), of the upright picture")
    if not (odd := odd if causes else misfits(boxes, sizes, _OVERHANG)):
        return None
    box, size = (", ".join(f"{value:g}" for value in own[odd[0]]) for own in (boxes, sizes))
    advice = (
        f"All would fit if {', or if '.join(causes)}"
        if causes
        else f"Name their box_format: {', '.join(_FORMATS)}"
    )
    return f"[{odd[0]}]: x, y, width and height are {box}: no box in a picture of size ({size}). {advice}"
