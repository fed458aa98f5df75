"""Name an object's colour from its pixels, in the eleven basic terms of English."""

import numpy as np
from PIL import Image

COLOURS = ("black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")
_HUES = {
    15: "red",
    40: "orange",
    70: "yellow",
    170: "green",
    260: "blue",
    300: "purple",
    340: "pink",
    361: "red",
}
_SIDE = 24  # pixels, to which a crop is scaled
# A box's edges are mostly background. And people name a vivid part sooner than a larger dull one.
_NEAR_CENTRE = np.exp(-(np.linspace(-1, 1, _SIDE) ** 2) / (2 * 0.4**2))
_SALIENCE = {"grey": 0.4, "brown": 0.5, "black": 0.6, "white": 1.0, "orange": 1.0}
_VIVID = 2.0


def name_colour(crop: Image.Image) -> str:
    """Each pixel votes for its own colour."""
    pixels = np.asarray(crop.resize((_SIDE, _SIDE), Image.Resampling.NEAREST).convert("HSV")) / 255
    hue, saturation, value = np.moveaxis(pixels, -1, 0)
    names = np.array([*_HUES.values()])[np.searchsorted([*_HUES], 360 * hue, side="right")]
    is_dull = (saturation < 0.22) | (saturation * value < 0.1)
    is_warm = (names == "orange") | (names == "red")
    rules = {
        "black": (value < 0.18) | (is_dull & (value < 0.3)),
        "white": is_dull & (value > 0.68),
        "grey": is_dull,
        "brown": (is_warm & (saturation < 0.55) & (value < 0.85))
        | ((names == "orange") & ((value < 0.65) | (saturation < 0.55))),
        "pink": (names == "red") & (saturation < 0.55),
    }
    names = np.select([*rules.values()], [*rules], names)
    weights = np.outer(_NEAR_CENTRE, _NEAR_CENTRE)
    return max(COLOURS, key=lambda name: _SALIENCE.get(name, _VIVID) * weights[names == name].sum())
