"""Name an object's colour from its pixels, in the eleven basic colour terms of English.

With `data.colours`, the scripted players ask "Is it red?", and this module supplies the true answer.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

COLOURS = ("black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")

# The colour wheel: the hue, in degrees, up to which each name holds.
_HUE_ENDS = (15, 40, 70, 170, 260, 300, 340, 361)
_HUE_NAMES = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "red")

_SIDE = 24  # pixels, to which a crop is scaled
# A box's edges are mostly background, so a pixel's vote falls off with its distance from the centre.
_BELL_CURVE = np.exp(-(np.linspace(-1, 1, _SIDE) ** 2) / (2 * 0.4**2))
_PIXEL_WEIGHTS = np.outer(_BELL_CURVE, _BELL_CURVE)  # [side, side]
# People name a vivid part sooner than a larger dull one, so each colour's votes are multiplied by a factor.
_DULL_FACTORS = {"grey": 0.4, "brown": 0.5, "black": 0.6, "white": 1.0, "orange": 1.0}
_VIVID_FACTOR = 2.0  # for all other colours


def name_colour(crop: Image.Image) -> str:
    """Return the colour of the object in a crop. Each pixel votes for its own colour."""
    pixel_names = _name_pixels(crop.resize((_SIDE, _SIDE), Image.Resampling.NEAREST))

    def votes(colour: str) -> float:
        return _DULL_FACTORS.get(colour, _VIVID_FACTOR) * _PIXEL_WEIGHTS[pixel_names == colour].sum()

    return max(COLOURS, key=votes)


def _name_pixels(image: Image.Image) -> NDArray[np.str_]:
    """Return the name of each pixel's colour: [height, width]."""
    pixels = np.asarray(image.convert("HSV")) / 255
    hue, saturation, value = np.moveaxis(pixels, -1, 0)  # each from 0 to 1
    hue_names = np.array(_HUE_NAMES)[np.searchsorted(_HUE_ENDS, 360 * hue, side="right")]

    is_red = hue_names == "red"
    is_orange = hue_names == "orange"
    is_colourless = (saturation < 0.22) | (saturation * value < 0.1)
    is_pale = saturation < 0.55
    # The first rule that holds names a pixel. If none does, its hue does.
    rules = {
        "black": (value < 0.18) | (is_colourless & (value < 0.3)),
        "white": is_colourless & (value > 0.68),
        "grey": is_colourless,
        "brown": (is_red & is_pale & (value < 0.85)) | (is_orange & (is_pale | (value < 0.65))),
        "pink": is_red & is_pale,
    }
    return np.select(list(rules.values()), list(rules), default=hue_names)
