"""A picture's bytes as an upright RGB image of a workable size, whatever its format, mode or name.

Turn pixels of any mode and depth into 8-bit RGB.
"""

import math
import re
import struct
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

PIXELS = 250_000_000  # the most that a picture may have. Phones make up to 200 million
# A picture with more pixels than this, or with a longer side, is halved until it has neither.
_REDUCED_PIXELS = 25_000_000
_REDUCED_SIDE = 20_000
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".avif", ".tif", ".tiff", ".gif", ".bmp", ".heic", ".heif")
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF")
_HEIC = [b"ftyp" + brand for brand in (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1")]
_PILLOW_ERRORS = (OSError, SyntaxError, ValueError, TypeError, EOFError, RuntimeError, struct.error)

# What makes a picture upright, for each value of EXIF's orientation. From 5 on, width and height swap.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_UNDOING = {5: 5, 6: 8, 7: 7, 8: 6}

Size = tuple[int, int]

# Pillow warns at its limit and refuses at twice that, which is less than a phone's largest photo.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, PIXELS // 2)


class BadPicture(Exception):
    """Says what is wrong. The caller knows which picture it is."""


class Decoded(NamedTuple):
    image: Image.Image  # smaller than `size` if the picture is very large
    size: Size  # of the whole upright picture, whose pixels its boxes count in


def decode(
    stream: IO[bytes], recorded: Size | None = None, reduce: bool = True, most_pixels: int = PIXELS
) -> Decoded:
    """Read a picture. `recorded` is the size that its annotation gives.

    `most_pixels` limits the formats that must be held whole in memory, which are all but JPEG.
    """
    with _opened(stream, most_pixels) as image:
        has_deep_colours = _has_deep_colours(image)  # first, since the search for EXIF may load the pixels
        turn = _turn_needed(image, recorded)
        size = _turned_size(image, turn)
        width, height = image.size
        factor = _reduction(image.size) if reduce else 1
        if factor > 1:  # a JPEG can be decoded at a half, a quarter or an eighth of its size
            image.draft(None, (max(1, width // factor), max(1, height // factor)))
        pixels = _with_both_bytes(image, stream) if has_deep_colours else image
        return Decoded(_finished(pixels, turn, reduce), size)


def from_image(image: Image.Image) -> Decoded:
    """Do for a Pillow image what `decode` does for a file. The image itself is not changed."""
    turn = _turn_needed(image, None)
    return Decoded(_finished(image, turn, reduce=True), _turned_size(image, turn))


def measure(stream: IO[bytes], recorded: Size | None = None) -> Size:
    """Read the picture to its end, as cheaply as can be, and return the size that `decode` would give."""
    with _opened(stream) as image:
        size = _turned_size(image, _turn_needed(image, recorded))
        image.draft(None, (1, 1))
        image.load()
        return size


@contextmanager
def _opened(stream: IO[bytes], most_pixels: int = PIXELS) -> Iterator[ImageFile.ImageFile]:
    try:
        with Image.open(stream, formats=_FORMATS) as image:
            if image.width * image.height > PIXELS:
                raise Image.DecompressionBombError
            if image.width * image.height > most_pixels and image.format not in ("JPEG", "MPO"):
                raise BadPicture(f"it has more than {most_pixels:,} pixels; save it as JPEG")
            yield image
    except Image.DecompressionBombError as error:
        raise BadPicture(f"it has more than {PIXELS:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        raise BadPicture(_why_unidentified(stream)) from error
    except _PILLOW_ERRORS as error:
        raise BadPicture(str(error)) from error


def _why_unidentified(stream: IO[bytes]) -> str:
    stream.seek(0)
    start = stream.read(12)
    if start[4:] in _HEIC:
        return "it is in the format HEIC, which is not read; convert or export it as JPEG"
    if start[:4] in (b"II*\0", b"MM\0*"):
        return "it is a damaged TIFF, or of a kind that is not read, such as RGB in floats; convert it to PNG"
    return "it is not a picture in JPEG, PNG, WebP, AVIF, TIFF, GIF or BMP"


def _orientation(image: Image.Image) -> int:
    """Return EXIF's orientation, also if it is stored as text or bytes. Broken EXIF counts as upright."""
    with suppress(*_PILLOW_ERRORS):
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
        return int(value[0] if isinstance(value, bytes | tuple) else value)
    return 1


def _turn_needed(image: Image.Image, recorded: Size | None) -> int:
    """Return the orientation to apply to the pixels that Pillow gives.

    Some tools draw boxes on the picture as it is shown, and others on its pixels as they are stored. If the
    record has the stored shape, the picture is left lying on its side.
    """
    orientation = _orientation(image)
    is_upright_already = image.format == "TIFF"  # Pillow turns this one format itself
    if recorded and orientation in _UNDOING:
        width, height = image.size if is_upright_already else image.size[::-1]
        if (width - height) * (recorded[0] - recorded[1]) < 0:
            return _UNDOING[orientation] if is_upright_already else 1
    return 1 if is_upright_already else orientation


def _turned_size(image: Image.Image, turn: int) -> Size:
    return (image.height, image.width) if turn in _UNDOING else image.size


def _reduction(size: Size) -> int:
    factor = 1
    while size[0] * size[1] > _REDUCED_PIXELS * factor**2 or max(size) > _REDUCED_SIDE * factor:
        factor *= 2
    return factor


def _finished(image: Image.Image, turn: int, reduce: bool) -> Image.Image:
    """Reduce first, since each later step makes a copy. The EXIF is never rewritten, which can fail."""
    factor = _reduction(image.size) if reduce else 1
    if factor > 1 and image.mode in ("RGB", "RGBA", "L", "LA", "CMYK"):
        image = image.reduce(factor)
    elif factor > 1:  # a palette's numbers cannot be averaged, and Pillow does not average 16 bits
        size = math.ceil(image.width / factor), math.ceil(image.height / factor)
        image = image.resize(size, Image.Resampling.NEAREST)
    image = as_rgb(image)
    return image.transpose(_TURNS[turn]) if turn in _TURNS else image


def _has_deep_colours(image: ImageFile.ImageFile) -> bool:
    """Return whether it is a colour PNG or TIFF with 16 bits a channel, all in one plane."""
    return bool(image.tile) and bool(re.search(r"\bRGB[AX]?;16[BLN]", str(image.tile[0].args)))


def _with_both_bytes(image: ImageFile.ImageFile, stream: IO[bytes]) -> Image.Image:
    """Decode a colour picture with 16 bits a channel.

    Pillow keeps only each value's high byte, which leaves 12-bit values nearly black. Told that the bytes
    have the other order, it keeps the low one.
    """
    high = np.asarray(image)
    if np.quantile(high[::4, ::4, :3], 0.999) >= 64:  # the values use all 16 bits
        return image
    with Image.open(stream, formats=_FORMATS) as again:
        again.tile = [tile._replace(args=_with_other_byte_order(tile.args)) for tile in again.tile]
        values = high[..., :3].astype(np.uint16)
        values <<= 8
        values |= np.asarray(again)[..., :3]
    colours = Image.fromarray(to_8_bits(values))
    if image.mode == "RGBA":
        colours.putalpha(image.getchannel("A"))
    return colours


def _with_other_byte_order(arguments: Any) -> Any:
    """A decoder's arguments are its raw mode, such as `RGB;16B`, or a tuple that begins with that."""
    if not isinstance(arguments, str):
        return (_with_other_byte_order(arguments[0]), *arguments[1:])
    order = {"B": "big", "L": "little", "N": sys.byteorder}[arguments[-1]]
    return arguments[:-1] + ("L" if order == "big" else "B")


def crop(image: Image.Image, box: Sequence[float], size: Size) -> Image.Image:
    """Cut out at least a pixel. The box is in the pixels of a picture of this `size`."""
    low, high = [], []
    for start, extent, side, recorded in zip(box[:2], box[2:], image.size, size, strict=True):
        low.append(min(max(math.floor(start * side / recorded), 0), side - 1))
        high.append(min(max(math.ceil((start + extent) * side / recorded), low[-1] + 1), side))
    return image.crop((low[0], low[1], high[0], high[1]))


_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]  # the highest value of each usual kind of sensor
_OUTLIERS = 0.001  # this share of the pixels at each end, such as a sensor's hot ones, decides nothing
_SAMPLED = 1_000_000  # so many pixels are enough to find the range
_FLAT = 1 / 8  # a picture that spans less of its scale than this is stretched


def as_rgb(image: Image.Image) -> Image.Image:
    """Return a new image of the pixels alone, on white. Without metadata, no one can turn it again."""
    if image.mode.startswith(("I", "F")):  # 16 bits, 32 bits or floats, which `convert` would clip
        converted = Image.fromarray(to_8_bits(np.asarray(image))).convert("RGB")
    elif image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        converted = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    else:
        converted = image.convert("RGB")
    converted.info = {}
    return converted


def to_8_bits(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale values of any type to 0 to 255.

    A file does not say which of its range it uses: a 12-bit camera writes 16-bit files. So white is taken to
    be the lowest usual maximum that holds the values. If there is none, as with a CT scan's negative values,
    or if the picture would be flat, as a thermal one is, its own range is stretched.
    """
    stride = int((pixels.size / _SAMPLED) ** 0.5) + 1
    sample = pixels[::stride, ::stride]
    sample = sample[np.isfinite(sample)].astype(float)
    if not sample.size:
        return np.zeros(pixels.shape, np.uint8)
    low, high = np.quantile(sample, [_OUTLIERS, 1 - _OUTLIERS], method="nearest").tolist()
    whites = [1, *_WHITES] if pixels.dtype.kind == "f" else _WHITES
    black = 0.0
    white = next((white for white in whites if high <= white), high)
    if low < high and (low < 0 or white not in whites or high - low < _FLAT * white):
        black = low
        white = high

    levels = pixels.astype(np.float32)  # a copy, so that the next steps can work in place
    np.nan_to_num(levels, copy=False, nan=black)
    levels.clip(black, white, out=levels)
    levels -= black
    levels *= 255 / (white - black)
    return levels.round(out=levels).astype(np.uint8)
