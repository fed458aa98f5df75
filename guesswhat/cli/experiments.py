"""Ask DVC for the experiments of the present commit, and list them."""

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
from guesswhat.report.sweep import NONE_FINISHED, Experiment, as_text, flat, varied
from guesswhat.report.terminal import plain_table
from guesswhat.storage.formats import unstamp
from guesswhat.storage.keys.code import users_file_hash
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.reports import other_settings


def finished_experiments(with_commit: bool = False) -> list[Experiment]:
    """An experiment whose report did not run still has the metrics that it started from. It is left out."""
    experiments = []
    for commit in json.loads(dvc.call("exp", "show", "--json", "--hide-queued", "--hide-failed")):
        base = _experiment(commit.get("name") or commit["rev"][:7], commit)
        if (
            with_commit
            and commit["rev"] != "workspace"
            and base.metrics
            and _has_own_report(base, commit["rev"], base)
        ):
            experiments.append(base)
        for each in commit.get("experiments") or []:
            own = _experiment(each["name"], revision := each["revs"][0])
            if (each.get("executor") or {}).get("state", "success") != "success" or not own.params:
                continue
            if own.metrics and _has_own_report(own, revision["rev"], base):
                experiments.append(own)
            else:
                click.echo(f"{own.name} is left out, because its report did not run", err=True)
    return experiments


def listing() -> str:
    """Each experiment has a line with the settings that differ, and its success below."""
    if not (experiments := finished_experiments(with_commit=True)):
        raise GuessWhatError(NONE_FINISHED)
    settings = [flat(each.params) for each in experiments]
    names = list(dict.fromkeys(name for each in experiments for name in each.metrics.get("table1", {})))
    rows = [["Success, %", *names]] + [
        [f"  {split}", *(cell(each.metrics.get(key, {}).get(name), 1) for name in names)]
        for each in experiments
        for split, key in (("validation", "validation"), ("test", "table1"))
    ]
    heading, *figures = plain_table(rows).splitlines()
    lines = [heading]
    for number, (each, own) in enumerate(zip(experiments, settings, strict=True)):
        differences = ", ".join(f"{key}={as_text(own[key])}" for key in varied(settings) if key in own)
        lines += textwrap.wrap(
            each.name + (differences and f": {differences}"), 100, subsequent_indent="    "
        )
        lines += figures[2 * number : 2 * number + 2]
    return "\n".join(
        [*lines, "Data: " + "; ".join(dict.fromkeys(each.metrics.get("data", "") for each in experiments))]
    )


def _experiment(name: str, revision: dict[str, Any]) -> Experiment:
    data = revision.get("data") or {}
    params = data.get("params", {}).get(paths.PARAMS.name, {}).get("data")
    return Experiment(name, params, data.get("metrics", {}).get(paths.METRICS.as_posix(), {}).get("data"))


def _has_own_report(experiment: Experiment, revision: str, commit: Experiment) -> bool:
    """Return whether the report in this git revision is of the settings and plug-ins in it."""

    def stored(path: str | Path) -> bytes | None:
        shown = subprocess.run(["git", "show", f"{revision}:./{path}"], capture_output=True)
        return None if shown.returncode else shown.stdout

    record = stored(paths.REPORT_ORIGIN)
    origin = Origin.of(unstamp(json.loads(record), "origin", paths.REPORT_ORIGIN)) if record else None
    if origin is None:  # an earlier release wrote the report
        return experiment.metrics != commit.metrics or experiment.params == commit.params
    try:
        for file, then in origin.plugins.items():
            content = stored(file)
            if content is not None and users_file_hash(file, content) != then:  # git may not track the file
                return False
        return not other_settings(origin, parse_params(experiment.params))
    except (GuessWhatError, SyntaxError):  # no report can have come from such files
        return False
