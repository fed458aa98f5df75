"""The plot and the table of `guesswhat sweep KEY`: success against one setting of params.yaml.

Nothing is trained here. The points come from finished DVC experiments, which are runs of the pipeline with
some settings changed, as by `dvc exp run -S methods.single.tau=2`. A setting is named by such a dotted key.
"""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.schema import nearest
from guesswhat.report import figures
from guesswhat.report.cells import Table, cell
from guesswhat.report.markup import csv_table
from guesswhat.storage.formats import write_text

NONE_FINISHED = "this commit has no finished experiment; `dvc exp run -S KEY=VALUE` makes one"
# The columns of the table that follow its first, which is headed by the swept key.
_HEADINGS = ("valid_success", "success", "experiment", "method", "other settings", "data")
_LOG_SCALE_RATIO = 30  # the axis is logarithmic if the largest value is more than this times the smallest


class Experiment(NamedTuple):
    name: str
    params: dict[str, Any]  # its params.yaml
    metrics: dict[str, Any]  # its reports/metrics.json


class Point(NamedTuple):
    """One experiment's result. Points sort by their fields: first by line of the plot, then along it."""

    # The values of any other settings that vary between the experiments, such as "rl.lr=0.1". The points that
    # share these values form one line of the plot.
    other_settings: str
    value: Any  # the value of the swept setting: a number, or else text
    valid_success: float
    success: float  # on the test games
    experiment: str
    method: str
    data: str  # a phrase that describes the dataset


def sweep(experiments: Sequence[Experiment], key: str) -> list[Point]:
    """Return a point for each experiment that has the setting `key`, sorted.

    A key such as `methods.single.tau` shows the success of the method that it belongs to. Any other key shows
    the success of the project's main method, which the top-level setting `method` of params.yaml names.
    """
    if not experiments:
        raise GuessWhatError(NONE_FINISHED)
    swept = [experiment for experiment in experiments if key in flat(experiment.params)]
    if not swept:
        suggestion = nearest(key, flat(experiments[0].params))
        raise GuessWhatError(f"{key}: no experiment has this key{suggestion}")

    ignored_keys = {key}
    if _method_in_key(key):
        # The key already says whose success is shown, so the setting `method` must not split the lines.
        ignored_keys.add("method")
    varied_keys = keys_that_vary([flat(experiment.params) for experiment in swept])
    other_keys = [other for other in varied_keys if other not in ignored_keys]

    points = [_point(experiment, key, other_keys) for experiment in swept]
    # Unless all values are numbers, turn all into text, so that they can be sorted and plotted as categories.
    # `isinstance` would take a bool for a number.
    if not all(type(point.value) in (int, float) for point in points):
        points = [point._replace(value=as_text(point.value)) for point in points]
    return sorted(points)


def write_sweep(points: list[Point], key: str, path: Path) -> Table:
    """Write the plot to `path`, and the same numbers beside it as CSV. Return their table."""
    csv_path = path.with_suffix(".csv")
    if csv_path.exists() and not _is_csv_of_a_sweep(csv_path):
        raise GuessWhatError(f"{csv_path}: is there already, and is no sweep's; give --out another name")

    methods = _join_distinct(point.method for point in points)
    panel = figures.Panel(f"Success of {methods}", caption="", draw=partial(_draw, points, key))
    figures.save([panel], _join_distinct(point.data for point in points), path)

    table = [[key, *_HEADINGS]]
    for point in points:
        numbers = [as_text(point.value), cell(point.valid_success), cell(point.success)]
        table.append([*numbers, point.experiment, point.method, point.other_settings, point.data])
    write_text(csv_path, csv_table(table))
    return table


def flat(params: dict[str, Any]) -> dict[str, Any]:
    """Return nested settings by their dotted keys: {"rl": {"lr": 0.1}} becomes {"rl.lr": 0.1}."""
    [settings] = pd.json_normalize(params).to_dict("records")
    return {str(key): value for key, value in settings.items()}


def keys_that_vary(flat_params: Sequence[dict[str, Any]]) -> list[str]:
    """Return the sorted keys whose values differ between experiments, given each one's `flat` settings."""
    all_keys = {key for settings in flat_params for key in settings}
    varied_keys = []
    for key in sorted(all_keys):
        values = {as_text(settings.get(key)) for settings in flat_params}
        if len(values) > 1:
            varied_keys.append(key)
    return varied_keys


def as_text(value: Any) -> str:
    """Return a setting's value as it would be written in params.yaml."""
    return value if isinstance(value, str) else json.dumps(value)


def _method_in_key(key: str) -> str | None:
    """Return "single" for `methods.single.tau`, and None for a key of no method or questioner."""
    return key.split(".")[1] if key.startswith(("methods.", "questioners.")) else None


def _point(experiment: Experiment, key: str, other_keys: list[str]) -> Point:
    """Return the experiment's point. Raise an error if its method has no score, or overrides `key`."""
    settings = flat(experiment.params)
    metrics = experiment.metrics
    method = _method_in_key(key) or settings["method"]
    if method not in metrics.get("validation", {}):
        raise GuessWhatError(
            f"{experiment.name}: its report has no score for {method}; run this experiment again"
        )
    overriding_key = f"methods.{method}.{key}"
    if key.startswith("rl.") and settings.get(overriding_key) is not None:
        raise GuessWhatError(
            f"{key}: has no effect on {method}, whose entry sets its own. Sweep {overriding_key}"
        )
    return Point(
        other_settings=", ".join(f"{other}={as_text(settings.get(other))}" for other in other_keys),
        value=settings[key],
        valid_success=metrics["validation"][method],
        success=metrics["table1"][method],
        experiment=experiment.name,
        method=method,
        data=metrics["data"],
    )


def _is_csv_of_a_sweep(path: Path) -> bool:
    first_line = path.read_bytes().partition(b"\n")[0]
    return ",".join(_HEADINGS).encode() in first_line


def _draw(points: list[Point], key: str, axes: Axes) -> None:
    """Draw a solid line of validation success, and a dashed one of test success, per `other_settings`."""
    styles = figures.series_styles(point.other_settings for point in points)
    for other_settings, (colour, marker) in styles.items():
        line = [point for point in points if point.other_settings == other_settings]
        values = [point.value for point in line]
        validation = [point.valid_success for point in line]
        test = [point.success for point in line]
        axes.plot(values, validation, f"{marker}-", color=colour, label=f"validation {other_settings}")
        axes.plot(values, test, f"{marker}--", color=colour, fillstyle="none", label=f"test {other_settings}")
    if _needs_log_scale([point.value for point in points]):
        figures.use_log_x(axes)
    axes.set(xlabel=key, ylabel="success, % (mean over seeds)")
    figures.add_grid(axes)


def _needs_log_scale(values: list[Any]) -> bool:
    if isinstance(values[0], str):
        return False
    return min(values) > 0 and max(values) > _LOG_SCALE_RATIO * min(values)


def _join_distinct(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(texts))
