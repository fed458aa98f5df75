"""Turn a picture's bytes into an upright 8-bit RGB image of a workable size, whatever its format.

Feature extraction, a trained agent and the web page for playing all read pictures through this module, so
they see the same pixels.
Three things can stand in the way:

- The picture is stored on its side, and its EXIF metadata has an *orientation*, from 1 to 8, that says so.
- It is very large. It is then *reduced* (downscaled), but its boxes keep the coordinates of the full size.
- It is *deep*: it has more than 8 bits a channel, as pictures from scientific cameras do.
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

MAX_PIXELS = 250_000_000  # phones make up to 200 million
# A picture with more pixels than this, or with a longer side, is halved until it has neither.
_REDUCED_PIXELS = 25_000_000
_REDUCED_SIDE = 20_000

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".avif", ".tif", ".tiff", ".gif", ".bmp", ".heic", ".heif")
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF")
# The magic bytes of two formats that Pillow may fail to read, so that the error can name the format.
_HEIC_MAGIC = [b"ftyp" + brand for brand in (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1")]
_TIFF_MAGIC = (b"II*\0", b"MM\0*")
_PILLOW_ERRORS = (OSError, SyntaxError, ValueError, TypeError, EOFError, RuntimeError, struct.error)

_UPRIGHT = 1  # the orientation that needs no change
# For each other orientation, the flip or rotation that makes the picture upright.
_TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)  # the orientations that swap width and height
_INVERSE_OF_SIDEWAYS = {5: 5, 6: 8, 7: 7, 8: 6}  # for each of those, the orientation that undoes it

# For scaling deep pictures to 8 bits.
_USUAL_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]  # the highest value of each kind of sensor
_OUTLIERS = 0.001  # this fraction of the darkest and of the brightest values is ignored, as with hot pixels
_SAMPLED = 1_000_000  # the range of values is estimated from a sample of about this many
_FLAT = 1 / 8  # if the values span less than this fraction of black to white, the contrast is stretched

Size = tuple[int, int]  # width and height

# Against decompression bombs, Pillow warns above its MAX_IMAGE_PIXELS, and refuses a picture of twice that.
# By default it would refuse a phone's largest photos, so the limit is raised until it refuses at MAX_PIXELS.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2)


class BadPicture(Exception):
    """A picture cannot be read. The message gives the reason, and the caller adds the picture's name."""


class DecodedPicture(NamedTuple):
    image: Image.Image  # smaller than `size` if the picture was reduced
    size: Size  # the size of the upright picture before any reduction


def decode(
    stream: IO[bytes], recorded: Size | None = None, reduce: bool = True, most_pixels: int = MAX_PIXELS
) -> DecodedPicture:
    """Read a picture, or raise BadPicture.

    `recorded` is the size that the picture's annotation gives, if any. It decides whether a picture that is
    stored on its side is turned; see `_orientation_to_apply`.
    `most_pixels` is a lower size limit than MAX_PIXELS, to save memory. It does not apply to JPEG, the one
    format that can be reduced while it is decoded.
    """
    with _opened(stream, most_pixels) as image:
        # This must come first. Reading the EXIF may load the pixels, and Pillow then forgets their depth.
        has_deep_colours = _has_deep_colours(image)
        orientation = _orientation_to_apply(image, recorded)
        size = _oriented_size(image, orientation)
        factor = _reduction_factor(image.size) if reduce else 1
        if factor > 1:  # `draft` makes Pillow decode a JPEG at 1/2, 1/4 or 1/8 size; other formats ignore it
            image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
        pixels = _decode_deep_colours(image, stream) if has_deep_colours else image
        return DecodedPicture(_upright_rgb(pixels, orientation, reduce), size)


def from_image(image: Image.Image) -> DecodedPicture:
    """Do for a Pillow image what `decode` does for a file. The image itself is not changed."""
    orientation = _orientation_to_apply(image, recorded=None)
    return DecodedPicture(_upright_rgb(image, orientation, reduce=True), _oriented_size(image, orientation))


def measure(stream: IO[bytes], recorded: Size | None = None) -> Size:
    """Return the size that `decode` would give. The picture is read to its end, so that damage shows."""
    with _opened(stream) as image:
        size = _oriented_size(image, _orientation_to_apply(image, recorded))
        image.draft(None, (1, 1))  # decode at the smallest size that the format allows
        image.load()
        return size


def crop(image: Image.Image, box: Sequence[float], size: Size) -> Image.Image:
    """Cut a box out of an image. The crop has at least one pixel, even if the box lies outside.

    The box is (x, y, width, height) on a picture of this `size`. If `image` has another size, for example
    because it was reduced, the box is scaled to match.
    """
    x, y, width, height = box
    left, right = _pixel_span(x, width, recorded_side=size[0], side=image.width)
    top, bottom = _pixel_span(y, height, recorded_side=size[1], side=image.height)
    return image.crop((left, top, right, bottom))


def to_8_bits(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale values of any type to 0 to 255. `_black_and_white` chooses the values at the two ends."""
    stride = int((pixels.size / _SAMPLED) ** 0.5) + 1  # a square root, since it applies to both axes
    sample = pixels[::stride, ::stride]
    sample = sample[np.isfinite(sample)].astype(float)
    if not sample.size:
        return np.zeros(pixels.shape, np.uint8)
    black, white = _black_and_white(sample, holds_floats=pixels.dtype.kind == "f")

    levels = pixels.astype(np.float32)  # a copy, so that the next steps can work in place
    np.nan_to_num(levels, copy=False, nan=black)
    levels.clip(black, white, out=levels)
    levels -= black
    levels *= 255 / (white - black)
    return levels.round(out=levels).astype(np.uint8)


def _pixel_span(start: float, extent: float, recorded_side: int, side: int) -> tuple[int, int]:
    """Return a box's first pixel along one axis, and the pixel after its last."""
    first = math.floor(start * side / recorded_side)
    first = min(max(first, 0), side - 1)
    end = math.ceil((start + extent) * side / recorded_side)
    end = min(max(end, first + 1), side)
    return first, end


# Opening a file


@contextmanager
def _opened(stream: IO[bytes], most_pixels: int = MAX_PIXELS) -> Iterator[ImageFile.ImageFile]:
    """Open a picture without decoding it yet. Pillow's errors within the block become BadPicture."""
    try:
        with Image.open(stream, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if image.width * image.height > most_pixels and image.format not in ("JPEG", "MPO"):
                raise BadPicture(f"it has more than {most_pixels:,} pixels; save it as JPEG")
            yield image
    except Image.DecompressionBombError as error:
        raise BadPicture(f"it has more than {MAX_PIXELS:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        raise BadPicture(_why_unidentified(stream)) from error
    except _PILLOW_ERRORS as error:
        raise BadPicture(str(error)) from error


def _why_unidentified(stream: IO[bytes]) -> str:
    """Return what to tell the user about a file that Pillow does not recognise."""
    stream.seek(0)
    start = stream.read(12)
    if start[4:] in _HEIC_MAGIC:
        return "it is in the format HEIC, which is not read; convert or export it as JPEG"
    if start[:4] in _TIFF_MAGIC:
        return "it is a damaged TIFF, or of a kind that is not read, such as RGB in floats; convert it to PNG"
    return "it is not a picture in JPEG, PNG, WebP, AVIF, TIFF, GIF or BMP"


# Turning and reducing


def _upright_rgb(image: Image.Image, orientation: int, reduce: bool) -> Image.Image:
    """Reduce an image, convert it to RGB, and turn it. Reducing comes first, since each step makes a copy.

    Pillow's own `exif_transpose` is not used, because it rewrites the EXIF, which can fail.
    """
    if reduce:
        image = _reduced(image)
    image = _as_rgb(image)
    if orientation in _TRANSPOSITIONS:
        image = image.transpose(_TRANSPOSITIONS[orientation])
    return image


def _exif_orientation(image: Image.Image) -> int:
    """Return EXIF's orientation, also if it is stored as text or bytes. Broken EXIF counts as upright."""
    with suppress(*_PILLOW_ERRORS):
        value = image.getexif().get(ExifTags.Base.Orientation, _UPRIGHT)
        return int(value[0] if isinstance(value, bytes | tuple) else value)
    return _UPRIGHT


def _orientation_to_apply(image: Image.Image, recorded: Size | None) -> int:
    """Return the orientation to apply to the pixels that Pillow gives.

    Some annotation tools draw boxes on the upright picture, and others on its pixels as they are stored. The
    annotation's `recorded` size tells which. If it is landscape while the upright picture is portrait, or the
    reverse, the boxes were drawn on the stored pixels. The picture then stays on its side, so that they fit.
    """
    orientation = _exif_orientation(image)
    pillow_turns_it = image.format == "TIFF"  # Pillow applies the orientation to this one format itself
    if recorded and orientation in _SIDEWAYS:
        upright_size = image.size if pillow_turns_it else (image.height, image.width)
        if _one_is_portrait_and_one_landscape(upright_size, recorded):
            # The stored pixels are wanted: undo Pillow's turn if it made one, and otherwise do nothing.
            return _INVERSE_OF_SIDEWAYS[orientation] if pillow_turns_it else _UPRIGHT
    return _UPRIGHT if pillow_turns_it else orientation


def _one_is_portrait_and_one_landscape(first: Size, second: Size) -> bool:
    return (first[0] - first[1]) * (second[0] - second[1]) < 0


def _oriented_size(image: Image.Image, orientation: int) -> Size:
    return (image.height, image.width) if orientation in _SIDEWAYS else image.size


def _reduction_factor(size: Size) -> int:
    """Return the power of two by which a picture's sides must be divided."""
    width, height = size
    factor = 1
    while width * height > _REDUCED_PIXELS * factor**2 or max(width, height) > _REDUCED_SIDE * factor:
        factor *= 2
    return factor


def _reduced(image: Image.Image) -> Image.Image:
    """Return a very large image at a workable size, and any other as it is."""
    factor = _reduction_factor(image.size)
    if factor == 1:
        return image
    if image.mode in ("RGB", "RGBA", "L", "LA", "CMYK"):
        return image.reduce(factor)
    # `reduce` averages pixels. That is meaningless for palette indices, and Pillow cannot do it for 16 bits.
    size = (math.ceil(image.width / factor), math.ceil(image.height / factor))
    return image.resize(size, Image.Resampling.NEAREST)


# Converting to 8-bit RGB


def _as_rgb(image: Image.Image) -> Image.Image:
    """Return a new RGB image, with white behind any transparent parts."""
    if image.mode.startswith(("I", "F")):  # 16 bits, 32 bits or floats, which `convert` would clip
        converted = Image.fromarray(to_8_bits(np.asarray(image))).convert("RGB")
    elif image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        converted = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    else:
        converted = image.convert("RGB")
    converted.info = {}  # without its EXIF, no later code can turn it a second time
    return converted


def _black_and_white(sample: NDArray[Any], holds_floats: bool) -> tuple[float, float]:
    """Return the values that are to become black and white, given a sample of a deep picture's values.

    A file does not say how much of its range it uses: a 12-bit camera writes 16-bit files. So black is 0, and
    white is the smallest of `_USUAL_WHITES` that covers the values. In two cases the picture's own lowest and
    highest values are used instead: if no usual range holds them, as with a CT scan's negative values, and if
    the result would have almost no contrast, as with a thermal picture.
    """
    low, high = np.quantile(sample, [_OUTLIERS, 1 - _OUTLIERS], method="nearest").tolist()
    usual_whites = [1, *_USUAL_WHITES] if holds_floats else _USUAL_WHITES
    white = min((usual for usual in usual_whites if high <= usual), default=high)
    fits_a_usual_scale = low >= 0 and white in usual_whites
    is_flat = high - low < _FLAT * white
    if low < high and (is_flat or not fits_a_usual_scale):
        return low, high
    return 0.0, white


def _has_deep_colours(image: ImageFile.ImageFile) -> bool:
    """Return whether this is a colour PNG or TIFF with 16 bits a channel, and interleaved channels.

    Pillow calls such an image plain RGB. Only its decoder's *raw mode*, such as `RGB;16B`, tells the depth.
    """
    return bool(image.tile) and bool(re.search(r"\bRGB[AX]?;16[BLN]", str(image.tile[0].args)))


def _decode_deep_colours(image: ImageFile.ImageFile, stream: IO[bytes]) -> Image.Image:
    """Decode a colour picture with 16 bits a channel.

    Pillow keeps only each value's high byte, which leaves 12-bit values nearly black. So the file is decoded
    a second time, with the other byte order, which makes Pillow keep the low byte.
    """
    high_bytes = np.asarray(image)
    # A value of up to 14 bits has a high byte below 64. With larger values, the high bytes alone are enough.
    sample = high_bytes[::4, ::4, :3]
    uses_all_16_bits = np.quantile(sample, 1 - _OUTLIERS) >= 64
    if uses_all_16_bits:
        return image
    with Image.open(stream, formats=_FORMATS) as again:
        again.tile = [tile._replace(args=_with_other_byte_order(tile.args)) for tile in again.tile]
        values = high_bytes[..., :3].astype(np.uint16)
        values <<= 8
        values |= np.asarray(again)[..., :3]  # the low bytes
    colours = Image.fromarray(to_8_bits(values))
    if image.mode == "RGBA":
        colours.putalpha(image.getchannel("A"))
    return colours


def _with_other_byte_order(arguments: Any) -> Any:
    """Swap the byte order in the arguments of a Pillow decoder, so that `RGB;16B` becomes `RGB;16L`.

    The arguments are either such a raw mode, or a tuple that begins with one.
    """
    if not isinstance(arguments, str):
        return (_with_other_byte_order(arguments[0]), *arguments[1:])
    order = {"B": "big", "L": "little", "N": sys.byteorder}[arguments[-1]]
    return arguments[:-1] + ("L" if order == "big" else "B")
