"""A picture's bytes as RGB, whatever its format, mode or name."""

import math
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps

PIXELS = 64_000_000
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".avif", ".tif", ".tiff", ".gif", ".bmp", ".heic", ".heif")
_HEIC = [b"ftyp" + brand for brand in (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1")]

Size = tuple[int, int]

# Our own limit is lower than the one that Pillow warns of.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class BadPicture(Exception):
    """Says what is wrong. The caller knows which picture it is."""


@contextmanager
def _opened(stream: IO[bytes]) -> Iterator[Image.Image]:
    try:
        with Image.open(stream, formats=("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF")) as image:
            if image.width * image.height > PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise BadPicture(f"it has more than {PIXELS:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        stream.seek(4)
        if stream.read(8) in _HEIC:
            raise BadPicture(
                "it is in the format HEIC, which is not read; convert or export it as JPEG"
            ) from error
        raise BadPicture("it is not a picture in JPEG, PNG, WebP, AVIF, TIFF, GIF or BMP") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error) as error:
        raise BadPicture(str(error)) from error


def _is_turned(image: Image.Image, recorded: Size | None) -> bool:
    """Tell whether EXIF turns the picture by a quarter, and the record's shape does not speak against that.

    Some tools draw boxes on the picture as it is shown, and others on its pixels as they are stored.
    """
    if image.getexif().get(ExifTags.Base.Orientation) not in (5, 6, 7, 8):
        return False
    return not recorded or math.log(image.width / image.height) * math.log(recorded[0] / recorded[1]) <= 0


def decode(stream: IO[bytes], recorded: Size | None = None) -> Image.Image:
    with _opened(stream) as image:
        if image.getexif().get(ExifTags.Base.Orientation) in (2, 3, 4) or _is_turned(image, recorded):
            image = ImageOps.exif_transpose(image)
        return as_rgb(image)


def as_rgb(image: Image.Image) -> Image.Image:
    """Return its pixels alone, so that no one turns them again."""
    converted = _converted(image)
    converted.info = {}
    return converted


def _converted(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip to white
        return Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8)).convert("RGB")
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert(
            "RGB"
        )
    return image.convert("RGB")


def crop(image: Image.Image, box: Sequence[float], size: Size) -> Image.Image:
    """Cut out at least a pixel. The box is in the pixels of a picture of this `size`."""
    low, high = [], []
    for start, extent, side, recorded in zip(box[:2], box[2:], image.size, size, strict=True):
        low.append(min(max(math.floor(start * side / recorded), 0), side - 1))
        high.append(min(max(math.ceil((start + extent) * side / recorded), low[-1] + 1), side))
    return image.crop((low[0], low[1], high[0], high[1]))


def measure(stream: IO[bytes], recorded: Size | None = None) -> Size:
    """Read the picture to its end, as cheaply as can be, and return the size that `decode` would give."""
    with _opened(stream) as image:
        size = (image.height, image.width) if _is_turned(image, recorded) else image.size
        image.draft(None, (1, 1))
        image.load()
        return size
