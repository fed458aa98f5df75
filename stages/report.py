"""Write the metrics. Of the report's stages only this one knows `method`, so a change of it draws nothing."""

import json
import os
from statistics import fmean

import click

from guesswhat.config import paths
from guesswhat.data.published import describe_data
from guesswhat.jobs.stage import UNDER_LAUNCHER, Stage, steady_params
from guesswhat.report.terminal import closing_lines
from guesswhat.storage.formats import read_json, write_text
from guesswhat.storage.keys.job import scoring, scorings
from guesswhat.storage.keys.reports import check_report
from guesswhat.storage.results import by_method, refuse_left_out
from stages.evaluate import gather_scores


@click.command(cls=Stage)
def main() -> None:
    """Write the metrics, which complete the report, and show Table 1."""
    paths.METRICS.unlink(missing_ok=True)
    with steady_params(scorings, whole=True) as (params, _):
        check_report(paths.PARAMS.parent, is_project=True)
        runs = by_method(gather_scores(params).runs)
        chosen = scoring(params, params.method, params.seeds[0])
        refuse_left_out(chosen.output, f"{paths.PARAMS}: method: {params.method}")
        success = {name: round(fmean(run.success for run in seeds), 4) for name, seeds in runs.items()}
        valid = {name: round(fmean(run.valid_success for run in seeds), 4) for name, seeds in runs.items()}
        summary = read_json(paths.SUMMARY, "summary")
        metrics = {
            "method": params.method,
            "success": success[params.method],
            "valid_success": valid[params.method],
            "data": describe_data(summary, params.data.label, params.game.oracle_noise),
            "table1": success,
            "validation": valid,
        }
    write_text(paths.METRICS, json.dumps(metrics, indent=2) + "\n")
    if UNDER_LAUNCHER not in os.environ:  # `guesswhat run` ends with these lines itself
        click.echo(closing_lines(params, with_agent=paths.AGENT.exists()))


if __name__ == "__main__":
    main()
