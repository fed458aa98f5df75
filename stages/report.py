"""The `report` stage. It alone of the report knows `method`, so a change of that draws nothing again."""

import json
import os
from statistics import fmean

import click

from guesswhat.config import paths
from guesswhat.data.provenance.published import describe_data
from guesswhat.jobs.entries import NOTES
from guesswhat.jobs.stage import Stage, short
from guesswhat.jobs.tasks import REPORT
from guesswhat.storage.formats import read_json, write_text
from guesswhat.storage.results import Results, by_method, refuse_left_out


@click.command(cls=Stage)
def main() -> None:
    """Write the metrics, which complete the report."""
    with short(REPORT) as params:
        refuse_left_out(
            paths.score(params.method, params.seeds[0]), f"{paths.PARAMS}: method: {params.method}"
        )
        runs, summary = by_method(Results.load(paths.EVALUATION).runs), read_json(paths.SUMMARY, "summary")
        success = {name: round(fmean(run.success for run in own), 4) for name, own in runs.items()}
        valid = {name: round(fmean(run.valid_success for run in own), 4) for name, own in runs.items()}
        metrics = {
            "method": params.method,
            "success": success[params.method],
            "valid_success": valid[params.method],
            "data": describe_data(summary, params.data.label, params.game.oracle_noise),
            "table1": success,
            "validation": valid,
        }
        write_text(paths.REPORTS / "metrics.json", json.dumps(metrics, indent=2) + "\n")
    if NOTES not in os.environ:  # the launcher ends with this
        click.echo(f"The report is {params.page}")


if __name__ == "__main__":
    main()
