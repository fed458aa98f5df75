"""Ask DVC for the finished experiments of the present commit, for `guesswhat experiments` and `sweep`.

An experiment is what `dvc exp run -S KEY=VALUE` makes: a run of the pipeline with other settings, which DVC
saves as a git revision on top of the commit. Its metrics are those of reports/metrics.json in that revision.
"""

import json
import subprocess
import textwrap
from pathlib import Path
from typing import Any

import click

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import parse_params
from guesswhat.jobs import dvc
from guesswhat.report.cells import cell
from guesswhat.report.sweep import NONE_FINISHED, Experiment, as_text, flat, keys_that_vary
from guesswhat.report.terminal import plain_table
from guesswhat.storage.formats import strip_version_fields
from guesswhat.storage.keys.code import users_file_hash
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.reports import other_settings

# For each split, the key in reports/metrics.json that holds every method's success rate on it. The test
# results are under "table1", after Table 1 of the paper.
_METRIC_OF_SPLIT = {"validation": "validation", "test": "table1"}
_LINE_WIDTH = 100


def finished_experiments(with_commit: bool = False) -> list[Experiment]:
    """Return the experiments whose report has run. `with_commit` adds the commit itself, if it has a report.

    An experiment that stopped before its report still holds the metrics of the commit that it started from.
    Those metrics would be mistaken for the experiment's own, so such an experiment is left out, with a
    message.
    """
    # DVC lists two items: the working tree, which it calls "workspace", and the present commit. Each has a
    # list of the experiments that started from it.
    commits = json.loads(dvc.call("exp", "show", "--json", "--hide-queued", "--hide-failed"))
    experiments = []
    for commit in commits:
        parent = _read_revision(commit.get("name") or commit["rev"][:7], commit)
        is_wanted = with_commit and commit["rev"] != "workspace"
        if is_wanted and _has_matching_report(parent, commit["rev"], parent):
            experiments.append(parent)

        for listed in commit.get("experiments") or []:
            revision = listed["revs"][0]  # the experiment's newest revision
            experiment = _read_revision(listed["name"], revision)
            executor = listed.get("executor") or {}  # DVC's record of a queued or running experiment
            has_finished = executor.get("state", "success") == "success"
            if not has_finished or not experiment.params:
                continue
            if _has_matching_report(experiment, revision["rev"], parent):
                experiments.append(experiment)
            else:
                click.echo(f"{experiment.name} is left out, because its report did not run", err=True)
    return experiments


def experiments_table() -> str:
    """Return the text of `guesswhat experiments`: a table with a column for each method.

    Each experiment has a title with the settings that differ between the experiments. Below it are two rows
    with each method's success rate, on the validation games and on the test games.
    """
    experiments = finished_experiments(with_commit=True)
    if not experiments:
        raise GuessWhatError(NONE_FINISHED)
    # The dotted names, such as rl.lr, of the settings whose values differ between the experiments.
    varied_keys = keys_that_vary([flat(experiment.params) for experiment in experiments])

    # The titles are far wider than a cell, so lay the table out first, and put them between its rows.
    heading, *rows = plain_table(_success_table(experiments)).splitlines()
    rows_per_experiment = len(_METRIC_OF_SPLIT)
    lines = [heading]
    for number, experiment in enumerate(experiments):
        lines += textwrap.wrap(_title(experiment, varied_keys), _LINE_WIDTH, subsequent_indent="    ")
        first_row = number * rows_per_experiment
        lines += rows[first_row : first_row + rows_per_experiment]

    datasets = dict.fromkeys(experiment.metrics.get("data", "") for experiment in experiments)  # each once
    lines.append("Data: " + "; ".join(datasets))
    return "\n".join(lines)


def _success_table(experiments: list[Experiment]) -> list[list[str]]:
    """Return a heading with every method's name, and a row for each experiment and split."""
    methods = []
    for experiment in experiments:
        for method in experiment.metrics.get("table1", {}):
            if method not in methods:
                methods.append(method)

    rows = [["Success, %", *methods]]
    for experiment in experiments:
        for split, metric in _METRIC_OF_SPLIT.items():
            success = experiment.metrics.get(metric, {})
            cells = [cell(success.get(method), 1) for method in methods]  # with one decimal
            rows.append([f"  {split}", *cells])
    return rows


def _title(experiment: Experiment, keys: list[str]) -> str:
    """Return the experiment's name, with its values for these dotted keys: "NAME: rl.lr=0.001"."""
    settings = flat(experiment.params)
    values = [f"{key}={as_text(settings[key])}" for key in keys if key in settings]
    if not values:
        return experiment.name
    return f"{experiment.name}: {', '.join(values)}"


def _read_revision(name: str, revision: dict[str, Any]) -> Experiment:
    """Read the settings and the metrics of one revision in DVC's JSON. Each is None if it is missing."""
    files = revision.get("data") or {}
    params_file = files.get("params", {}).get(paths.PARAMS.name, {})
    metrics_file = files.get("metrics", {}).get(paths.METRICS.as_posix(), {})
    return Experiment(name, params_file.get("data"), metrics_file.get("data"))


def _has_matching_report(experiment: Experiment, revision: str, parent: Experiment) -> bool:
    """Return whether this git revision has a report that was made from its own settings and plug-ins.

    A plug-in is a file of the user's own code that params.yaml names. `parent` is the commit that the
    experiment started from.
    """
    if not experiment.metrics:
        return False

    # A report's *origin* records the settings and the files that it was made from.
    origin = None
    record = _file_in_revision(revision, paths.REPORT_ORIGIN)
    if record:
        origin = Origin.of(strip_version_fields(json.loads(record), "origin", paths.REPORT_ORIGIN))
    if origin is None:
        # An earlier release wrote this report, and recorded no origin. If the settings differ from the
        # parent's but the metrics are identical, take the report to be left over from the parent.
        return experiment.metrics != parent.metrics or experiment.params == parent.params

    try:
        for file, recorded_hash in origin.plugins.items():
            content = _file_in_revision(revision, file)
            if content is None:  # git does not track this file, so it cannot be checked
                continue
            if users_file_hash(file, content) != recorded_hash:
                return False
        changed_settings = other_settings(origin, parse_params(experiment.params))
        return not changed_settings
    except (GuessWhatError, SyntaxError):  # no report can have come from invalid settings or code
        return False


def _file_in_revision(revision: str, path: str | Path) -> bytes | None:
    """Return a file's content in a git revision, or None if the revision does not have the file."""
    process = subprocess.run(["git", "show", f"{revision}:./{path}"], capture_output=True)
    return None if process.returncode else process.stdout
