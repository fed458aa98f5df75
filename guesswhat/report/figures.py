"""One colour for each method, and how a figure is saved: as PNG, and for a paper as PDF with no title."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from guesswhat.config.settings import SUPERVISED
from guesswhat.storage.formats import replacing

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


_UNDATED = dict.fromkeys(("Creator", "Producer", "CreationDate"))  # the same bytes each time
_UNLABELLED = re.compile(r"_child\d+")  # what Matplotlib calls a line that was given no label
_STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,  # a label or a word may hold a dollar sign
}


class Panel(NamedTuple):
    heading: str
    caption: str
    draw: Callable[[Axes], None]


@mpl.rc_context(_STYLE)
def save(panels: Sequence[Panel], data: str, png: Path, with_pdf: bool = False) -> None:
    figure = Figure(figsize=(5.2 * len(panels), 4.3), dpi=150, layout="constrained")
    label = figure.suptitle(f"Data: {data}", fontsize="small", color="#555555", wrap=True)
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        axes.set_title(panel.heading, fontsize="medium", fontweight="bold")
        panel.draw(axes)
    _finish(figure, png, 70 * len(panels))
    if with_pdf:
        label.set_text("")
        figure.axes[0].set_title("")
        figure.savefig(png.with_suffix(".pdf"), metadata=_UNDATED)


@mpl.rc_context(_STYLE)
def save_stacked(panels: Sequence[Panel], png: Path) -> None:
    """Save flat panels below each other, with one horizontal axis."""
    figure = Figure(figsize=(6.6, 0.8 + 1.5 * len(panels)), dpi=150, layout="constrained")
    for [axes], panel in zip(figure.subplots(len(panels), sharex=True, squeeze=False), panels, strict=True):
        axes.set_title(panel.heading, fontsize="small", loc="left")
        panel.draw(axes)
        axes.label_outer()
    _finish(figure, png, 100)


def _finish(figure: Figure, png: Path, room: int) -> None:
    """The legend gets as many columns as fit into `room` characters."""
    # Matplotlib's own list would leave out every label that starts with an underscore, a user's too.
    handles = [line for line in figure.axes[0].lines if not _UNLABELLED.fullmatch(str(line.get_label()))]
    names = [str(line.get_label()) for line in handles]
    if names:
        columns = max(1, room // (max(map(len, names)) + 7))
        figure.legend(
            handles, names, loc="outside lower center", ncols=columns, frameon=False, fontsize="small"
        )
    with replacing(png) as scratch:
        figure.savefig(scratch, format="png", metadata={"Software": None})
