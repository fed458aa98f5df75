"""Ask DVC for the experiments of the present commit."""

import json
import subprocess
import sys

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.studies.sweep import Experiment


def finished_experiments() -> list[Experiment]:
    command = [sys.executable, "-m", "dvc", "exp", "show", "--json", "--hide-queued", "--hide-failed"]
    shown = subprocess.run(command, capture_output=True, text=True)
    if shown.returncode:
        raise GuessWhatError(f"`dvc exp show` failed: {shown.stderr.strip()}")
    experiments = []
    for commit in json.loads(shown.stdout):
        for each in commit.get("experiments") or []:
            if (each.get("executor") or {}).get("state", "success") != "success":
                continue  # it is still running, and its metrics are those that it started from
            data = each["revs"][0].get("data") or {}
            params = data.get("params", {}).get(paths.PARAMS.name, {}).get("data")
            metrics = data.get("metrics", {}).get("reports/metrics.json", {}).get("data")
            if params and metrics:
                experiments.append(Experiment(each["name"], params, metrics))
    return experiments
