"""Save a figure: as PNG with its title and its data, and for a paper as PDF with neither."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
