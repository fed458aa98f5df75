"""One colour for each method, and how a figure is saved: as PNG, and for a paper as PDF with no title."""

from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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


_UNDATED = dict.fromkeys(("Creator", "Producer", "CreationDate"))  # the same bytes each time


class Panel(NamedTuple):
    heading: str
    caption: str
    draw: Callable[[Axes], None]


def save(panels: Sequence[Panel], data: str, png: Path, with_pdf: bool = False) -> None:
    figure = Figure(figsize=(5.2 * len(panels), 4.3), dpi=150, layout="constrained")
    label = figure.suptitle(f"Data: {data}", fontsize="small", color="#555555", parse_math=False, wrap=True)
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(panel.heading, fontsize="medium", fontweight="bold")
        panel.draw(axes)
    if (legend := figure.axes[0].get_legend_handles_labels())[0]:
        figure.legend(
            *legend, loc="outside lower center", ncols=3 * len(panels), frameon=False, fontsize="small"
        )
    png.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(png, metadata={"Software": None})
    if with_pdf:
        label.set_text("")
        figure.axes[0].set_title("")
        with mpl.rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
            figure.savefig(png.with_suffix(".pdf"), metadata=_UNDATED)
