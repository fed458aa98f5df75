"""Name an object's colour from its pixels, in the eleven basic colour terms of English.

Where no people have played, the training games are written by the rules in scripted.py. If the setting
`data.colours` in params.yaml is true, those rules also ask "Is it red?", and this module supplies the answer.

Each pixel gets a colour name from its hue, saturation and value (HSV), and the pixels then vote. All the
thresholds and weights below are heuristics, so the name can differ from the one that a person would give.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

COLOURS = ("black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")

# The colour wheel, in degrees: red is below 15, orange is from 15 to below 40, and so on round to red again.
# The ends are exclusive, so the last is 361 in order to include a hue of exactly 360.
_HUE_ENDS = (15, 40, 70, 170, 260, 300, 340, 361)
_HUE_NAMES = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "red")

_SIDE = 24  # each crop is scaled to a square with this many pixels on a side
# A box's edges are mostly background, so a pixel's vote falls off with its distance from the centre.
_BELL_CURVE = np.exp(-(np.linspace(-1, 1, _SIDE) ** 2) / (2 * 0.4**2))
_PIXEL_WEIGHTS = np.outer(_BELL_CURVE, _BELL_CURVE)  # [side, side]
# People name a vivid part sooner than a larger dull one, so each colour's votes are multiplied by a factor.
# Vivid colours count double. Those listed here count for less: the four dull ones, and also orange.
_VIVID_FACTOR = 2.0
_LOWER_FACTORS = {"grey": 0.4, "brown": 0.5, "black": 0.6, "white": 1.0, "orange": 1.0}


def name_colour(crop: Image.Image) -> str:
    """Return the colour that wins the vote of the pixels. `crop` is the picture within an object's box."""
    pixel_names = _name_pixels(crop.resize((_SIDE, _SIDE), Image.Resampling.NEAREST))

    def votes(colour: str) -> float:
        weight_of_pixels = _PIXEL_WEIGHTS[pixel_names == colour].sum()
        return _LOWER_FACTORS.get(colour, _VIVID_FACTOR) * weight_of_pixels

    return max(COLOURS, key=votes)


def _name_pixels(image: Image.Image) -> NDArray[np.str_]:
    """Return the name of each pixel's colour: [height, width]."""
    pixels = np.asarray(image.convert("HSV")) / 255  # [height, width, 3]
    hue, saturation, value = np.moveaxis(pixels, -1, 0)  # each is [height, width], from 0 to 1
    wheel_sector = np.searchsorted(_HUE_ENDS, 360 * hue, side="right")  # an index into _HUE_NAMES
    hue_names = np.array(_HUE_NAMES)[wheel_sector]

    is_red = hue_names == "red"
    is_orange = hue_names == "orange"
    chroma = saturation * value  # low in a dark pixel too, whose hue is hard to see
    is_colourless = (saturation < 0.22) | (chroma < 0.1)
    is_pale = saturation < 0.55
    is_nearly_black = value < 0.18
    is_dark_grey = is_colourless & (value < 0.3)
    is_dull_red = is_red & is_pale & (value < 0.85)
    is_dull_orange = is_orange & (is_pale | (value < 0.65))

    # A pixel gets the name of the first rule that holds for it, or else the name of its hue.
    rules = {
        "black": is_nearly_black | is_dark_grey,
        "white": is_colourless & (value > 0.68),
        "grey": is_colourless,
        "brown": is_dull_red | is_dull_orange,
        "pink": is_red & is_pale,
    }
    return np.select(list(rules.values()), list(rules), default=hue_names)
