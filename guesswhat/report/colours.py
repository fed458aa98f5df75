"""One colour a method, in every plot and picture."""

from collections.abc import Iterable
from itertools import cycle

from guesswhat.config.settings import SUPERVISED

# Okabe and Ito's palette, and then some of Paul Tol's; both are safe for the colour-blind.
_COLOURS = {
    SUPERVISED: "#777777",
    "reinforce": "#0072B2",
    "single": "#E69F00",
    "parallel": "#009E73",
    "dynamic": "#CC79A7",
    "plus": "#332288",
}
_SPARE = ("#56B4E9", "#D55E00", "#882255", "#999933", "#44AA99", "#661100")


def colours(methods: Iterable[str]) -> dict[str, str]:
    spare = cycle(_SPARE)
    return {method: _COLOURS.get(method) or next(spare) for method in methods}
