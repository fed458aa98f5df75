"""The report's figures."""

from itertools import cycle
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from guesswhat.report.published import title
from guesswhat.results import SUPERVISED

# Okabe and Ito's palette, which is safe for the colour-blind.
_COLOURS = {
    SUPERVISED: "#666666",
    "reinforce": "#0072B2",
    "single": "#E69F00",
    "parallel": "#009E73",
    "dynamic": "#CC79A7",
}
_SPARE = ("#D55E00", "#56B4E9", "#000000", "#F0E442")


def _figure(panels: int, heading: str) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(10, 4), dpi=110, layout="constrained")
    figure.suptitle(heading)
    axes = list(figure.subplots(1, panels))
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    return figure, axes


def _save(figure: Figure, path: Path) -> None:
    figure.savefig(path, metadata={"Software": None})


def plot_rl(curves: pd.DataFrame, runs: pd.DataFrame, data: str, path: Path) -> None:
    """Validation success by epoch, beside the test success of every run."""
    figure, (left, right) = _figure(2, f"Game success on {data}")
    spare = cycle(_SPARE)
    methods = list(runs["method"].unique())
    for row, method in enumerate(methods):
        colour, own = _COLOURS.get(method) or next(spare), runs[runs["method"] == method]
        right.plot(own["success"], [row] * len(own), "o", color=colour, alpha=0.8)
        if method == SUPERVISED:
            left.axhline(own["valid_success"].mean(), color=colour, linestyle="--", label=title(method))
            continue
        band = (
            curves[curves["method"] == method].groupby("epoch")["valid_success"].agg(["mean", "min", "max"])
        )
        left.plot(band.index, band["mean"], color=colour, label=title(method))
        left.fill_between(band.index, band["min"], band["max"], color=colour, alpha=0.15, linewidth=0)
    left.set(xlabel="RL epoch (mean and range over seeds)", ylabel="validation success, %")
    left.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside lower center", ncols=min(len(methods), 6), frameon=False)
    right.set_yticks(range(len(methods)), [title(method) for method in methods])
    right.set(xlabel="test success, % (a dot for each seed)", ylim=(len(methods) - 0.5, -0.5))
    _save(figure, path)


def plot_pretraining(curves: dict[str, pd.DataFrame], data: str, path: Path) -> None:
    figure, axes = _figure(len(curves), f"Pretraining on {data}")
    for panel, (name, curve) in zip(axes, curves.items(), strict=True):
        panel.plot(curve["epoch"], curve["train_loss"], ".--", color="#999999", label="training")
        panel.plot(curve["epoch"], curve["valid_loss"], ".-", color="#000000", label="validation")
        panel.set(title={"qgen": "QGen"}.get(name, name.capitalize()), xlabel="epoch")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[0].set_ylabel("cross-entropy")
    axes[0].legend(fontsize="small")
    _save(figure, path)
