"""The style of all the project's figures, and how they are saved.

A figure consists of panels. To make one, write a function that draws on Matplotlib's `Axes`, wrap it in a
`Panel`, and hand that to `save`, `save_stacked` or `save_grid`, which add the headings and the legend.
The files hold no date, so the same results always give the same bytes.
"""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter

from guesswhat.config.settings import SUPERVISED
from guesswhat.storage.formats import replacing

Name = TypeVar("Name", bound=Hashable)

_STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # embed TrueType fonts, because publishers refuse the default, Type 3
    "svg.hashsalt": "guesswhat",  # without a fixed salt, the ids in an SVG file are random
    "text.parse_math": False,  # a dollar sign in a label or a word must not start a formula
}
_DPI = 150
# Matplotlib writes these fields into a file of each format, unless they are None.
_NO_METADATA: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "pdf": {"Creator": None, "Producer": None, "CreationDate": None},
    "svg": {"Creator": None, "Date": None},
}

# The colours are from the palettes of Okabe and Ito, and of Paul Tol; both are safe for the colour-blind.
_METHOD_COLOURS = {
    SUPERVISED: "#777777",
    "reinforce": "#0072B2",
    "single": "#E69F00",
    "parallel": "#009E73",
    "dynamic": "#CC79A7",
    "plus": "#332288",  # this project's own method, which adds to the paper's
}
_SPARE_METHOD_COLOURS = ("#56B4E9", "#D55E00", "#882255", "#999933", "#44AA99", "#661100")
_SERIES_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#332288", *_SPARE_METHOD_COLOURS)
_MARKERS = "xosD^vP*<>"  # so that colour is never the only cue

_UNLABELLED = re.compile(r"_child\d+")  # what Matplotlib calls a line that was given no label
_LEGEND_SYMBOL_WIDTH = 7  # in characters: the sample of a line, and the space around it
_GRID_COLUMNS = 3


class Panel(NamedTuple):
    """One plot of a figure."""

    heading: str
    caption: str  # for a page that shows the figure; it is not drawn
    draw: Callable[[Axes], None]


class LineStyle(NamedTuple):
    colour: str
    marker: str


def method_styles(methods: Iterable[str]) -> dict[str, LineStyle]:
    """Return a style for each method. Those of the paper have the same colour in every figure."""
    spare_colours = cycle(_SPARE_METHOD_COLOURS)
    markers = cycle(_MARKERS)
    styles = {}
    for method in methods:
        colour = _METHOD_COLOURS.get(method) or next(spare_colours)
        styles[method] = LineStyle(colour, next(markers))
    return styles


def series_styles(names: Iterable[Name]) -> dict[Name, LineStyle]:
    """Return a style for each distinct name, in order, for lines that are not methods."""
    colours = cycle(_SERIES_COLOURS)
    markers = cycle(_MARKERS.removeprefix("x"))  # a cross cannot be drawn both filled and hollow
    return {name: LineStyle(next(colours), next(markers)) for name in dict.fromkeys(names)}


def add_grid(axes: Axes) -> None:
    axes.grid(alpha=0.25)


def use_log_x(axes: Axes) -> None:
    """Make the horizontal axis logarithmic, with tick labels in plain text."""
    axes.set_xscale("log")
    # The default tick labels are formulas, which would show as raw source, since `text.parse_math` is off.
    axes.xaxis.set_major_formatter(LogFormatter())
    # The minor ticks get labels only if the axis spans about a decade or less.
    axes.xaxis.set_minor_formatter(LogFormatter())


@mpl.rc_context(_STYLE)
def save(panels: Sequence[Panel], data: str, path: Path, with_pdf: bool = False) -> None:
    """Save panels side by side, as .png, .pdf or .svg. `data` names the dataset, for a note above them.

    `with_pdf` is for a single panel. It also saves a PDF for use in a paper, without the heading and the
    note, because the paper's caption will say both.
    """
    figure = _new_figure(width=5.2 * len(panels), height=4.3)
    note = _add_note(figure, f"Data: {data}")
    for number, panel in enumerate(panels, start=1):
        _draw_panel(panel, figure.add_subplot(1, len(panels), number))
    _add_legend(figure, width_in_characters=70 * len(panels))
    _write(figure, path)
    if with_pdf:
        note.set_text("")
        figure.axes[0].set_title("")
        _write(figure, path.with_suffix(".pdf"))


@mpl.rc_context(_STYLE)
def save_stacked(panels: Sequence[Panel], path: Path) -> None:
    """Save wide, low panels below each other, with one horizontal axis for all."""
    figure = _new_figure(width=6.6, height=0.8 + 1.5 * len(panels))
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, panel in zip(column, panels, strict=True):
        axes.set_title(panel.heading, fontsize="small", loc="left")
        panel.draw(axes)
        axes.label_outer()
    _add_legend(figure, width_in_characters=100)
    _write(figure, path)


@mpl.rc_context(_STYLE)
def save_grid(panels: Sequence[Panel], data: str, path: Path, explanation: str) -> None:
    """Save small panels in rows of three, under a line of explanation. Each draws its own legend, if any."""
    columns = min(_GRID_COLUMNS, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = _new_figure(width=max(6, 3.8 * columns), height=3.1 * rows + 0.6)
    _add_note(figure, f"{explanation}\nData: {data}")
    for number, panel in enumerate(panels, start=1):
        _draw_panel(panel, figure.add_subplot(rows, columns, number))
    _write(figure, path)


def _new_figure(width: float, height: float) -> Figure:
    """Return an empty figure of this size in inches."""
    return Figure(figsize=(width, height), dpi=_DPI, layout="constrained")


def _add_note(figure: Figure, text: str) -> Text:
    return figure.suptitle(text, fontsize="small", color="#555555", wrap=True)


def _draw_panel(panel: Panel, axes: Axes) -> None:
    axes.set_title(panel.heading, fontsize="medium", fontweight="bold")
    panel.draw(axes)


def _add_legend(figure: Figure, width_in_characters: int) -> None:
    """List the first panel's labelled lines below the figure, in as many columns as fit."""
    # Matplotlib's automatic legend skips every label that starts with an underscore, even one that the user
    # chose. So the lines are collected here.
    lines = [line for line in figure.axes[0].lines if not _UNLABELLED.fullmatch(str(line.get_label()))]
    if not lines:
        return
    labels = [str(line.get_label()) for line in lines]
    column_width = max(len(label) for label in labels) + _LEGEND_SYMBOL_WIDTH
    columns = max(1, width_in_characters // column_width)
    figure.legend(lines, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize="small")


def _write(figure: Figure, path: Path) -> None:
    file_format = path.suffix.removeprefix(".")
    with replacing(path) as scratch:
        figure.savefig(scratch, format=file_format, metadata=_NO_METADATA[file_format])
