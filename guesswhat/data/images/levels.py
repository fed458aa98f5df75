"""Turn pixels of any mode and depth into 8-bit RGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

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
