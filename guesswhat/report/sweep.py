"""Success against one setting, over experiments that vary it."""

import json
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.schema import nearest
from guesswhat.report.cells import Table, cell
from guesswhat.report.markup import csv_table
from guesswhat.storage.formats import replacing, write_text

NONE_FINISHED = "this commit has no finished experiment; `dvc exp run -S KEY=VALUE` makes one"
_COLUMNS = "valid_success", "success", "experiment", "method", "other settings", "data"


class Experiment(NamedTuple):
    name: str
    params: dict[str, Any]
    metrics: dict[str, Any]


class Point(NamedTuple):
    others: str  # the other settings in which the experiments differ
    value: Any
    valid_success: float
    success: float
    experiment: str
    method: str
    data: str


def flat(params: dict[str, Any]) -> dict[str, Any]:
    return {str(key): value for key, value in pd.json_normalize(params).to_dict("records")[0].items()}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def varied(settings: Sequence[dict[str, Any]]) -> list[str]:
    """Return the keys in which these flat settings differ."""
    keys = {key for own in settings for key in own}
    return sorted(key for key in keys if len({as_text(own.get(key)) for own in settings}) > 1)


def sweep(experiments: Sequence[Experiment], key: str) -> list[Point]:
    """A key of a method or a questioner shows its success, and any other key that of `method`."""
    if not experiments:
        raise GuessWhatError(NONE_FINISHED)
    every = [(each, flat(each.params)) for each in experiments]
    if not (swept := [(each, own) for each, own in every if key in own]):
        raise GuessWhatError(f"{key}: no experiment has this key{nearest(key, every[0][1])}")
    entry = key.split(".")[1] if key.startswith(("methods.", "questioners.")) else None
    also = [
        other for other in varied([own for _, own in swept]) if other not in (key, "method" if entry else key)
    ]
    points = []
    for (name, params, metrics), own in swept:
        method = entry or params["method"]
        if method not in metrics.get("validation", {}):
            raise GuessWhatError(f"{name}: its report has no score for {method}; run this experiment again")
        if key.startswith("rl.") and own.get(f"methods.{method}.{key}") is not None:
            raise GuessWhatError(
                f"{key}: has no effect on {method}, whose entry sets its own. Sweep methods.{method}.{key}"
            )
        scores = metrics["validation"][method], metrics["table1"][method]
        others = ", ".join(f"{other}={as_text(own.get(other))}" for other in also)
        points.append(Point(others, own[key], *scores, name, method, metrics["data"]))
    if not all(type(point.value) in (int, float) for point in points):
        points = [point._replace(value=as_text(point.value)) for point in points]
    return sorted(points)


def write_sweep(points: list[Point], key: str, path: Path) -> Table:
    """Write the plot, and the same figures beside it as CSV."""
    figures = path.with_suffix(".csv")
    if figures.exists() and ",".join(_COLUMNS).encode() not in figures.read_bytes().partition(b"\n")[0]:
        raise GuessWhatError(f"{figures}: is there already, and is no sweep's; give --out another name")
    figure = Figure(figsize=(6, 4.3), dpi=130, layout="constrained")
    axes = figure.subplots()
    groups = dict.fromkeys(point.others for point in points)
    for number, (others, marker) in enumerate(zip(groups, cycle("osD^v"))):
        own = [point for point in points if point.others == others]
        values, valid, test = zip(*((p.value, p.valid_success, p.success) for p in own), strict=True)
        axes.plot(values, valid, f"{marker}-", color=f"C{number}", label=f"validation {others}")
        axes.plot(values, test, f"{marker}--", color=f"C{number}", fillstyle="none", label=f"test {others}")
    if not isinstance(points[0].value, str) and 0 < 30 * min(p.value for p in points) < max(
        p.value for p in points
    ):
        axes.set_xscale("log")
    methods, data = (
        "; ".join(dict.fromkeys(getattr(point, name) for point in points)) for name in ("method", "data")
    )
    axes.set(xlabel=key, ylabel=f"success of {methods}, % (mean over seeds)")
    axes.set_title(f"Data: {data}", fontsize="small", color="#555555", parse_math=False, wrap=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    legend = figure.legend(
        loc="outside lower center", ncols=2 if len(groups) == 1 else 1, frameon=False, fontsize="small"
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # a setting may hold a dollar sign
    with replacing(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:])
    table = [[key, *_COLUMNS]] + [
        [as_text(p.value), cell(p.valid_success), cell(p.success), p.experiment, p.method, p.others, p.data]
        for p in points
    ]
    write_text(figures, csv_table(table))
    return table
