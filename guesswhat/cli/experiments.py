"""Ask DVC for the experiments of the present commit."""

import hashlib
import json
import subprocess
from pathlib import Path
from typing import Any

import click

from guesswhat.config import paths
from guesswhat.jobs import dvc
from guesswhat.storage.formats import unstamp
from guesswhat.storage.origin import OF_REPORT, Origin
from guesswhat.studies.sweep import Experiment


def finished_experiments() -> list[Experiment]:
    """An experiment whose report did not run still has the metrics that it started from. It is left out."""
    experiments = []
    for commit in json.loads(dvc.call("exp", "show", "--json", "--hide-queued", "--hide-failed")):
        for each in commit.get("experiments") or []:
            own = _experiment(each["name"], revision := each["revs"][0])
            if (each.get("executor") or {}).get("state", "success") != "success" or not own.params:
                continue
            if own.metrics and _has_own_report(own, revision["rev"], _experiment("", commit)):
                experiments.append(own)
            else:
                click.echo(f"{own.name} is left out, because its report did not run", err=True)
    return experiments


def _experiment(name: str, revision: dict[str, Any]) -> Experiment:
    data = revision.get("data") or {}
    params = data.get("params", {}).get(paths.PARAMS.name, {}).get("data")
    return Experiment(name, params, data.get("metrics", {}).get("reports/metrics.json", {}).get("data"))


def _has_own_report(experiment: Experiment, revision: str, commit: Experiment) -> bool:
    def stored(path: str | Path) -> bytes:
        return subprocess.run(["git", "show", f"{revision}:./{path}"], capture_output=True).stdout

    if not (record := stored(OF_REPORT)):  # an earlier release wrote the report
        return experiment.metrics != commit.metrics or experiment.params == commit.params
    origin = Origin(**unstamp(json.loads(record), "origin", OF_REPORT))
    same_plugins = all(
        hashlib.sha256(stored(file)).hexdigest() == then for file, then in origin.plugins.items()
    )
    return same_plugins and not origin.other_settings(experiment.params)
