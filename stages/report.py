"""The stage `report`, which comes last: write reports/metrics.json, which DVC shows for each experiment.

The stage `pages` writes the rest of the report. The two are separate because only `report` reads the setting
`method`, which chooses the headline result. So changing `method` does not redraw the plots.
"""

import json
import os
from statistics import fmean
from typing import Any

import click

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.data.published import describe_data
from guesswhat.jobs.stage import UNDER_LAUNCHER, Stage, steady_params
from guesswhat.report.terminal import closing_lines
from guesswhat.storage.formats import read_json, write_text
from guesswhat.storage.keys.job import scoring_job, scoring_jobs
from guesswhat.storage.keys.reports import check_report
from guesswhat.storage.results import Results, by_method, refuse_left_out
from stages.evaluate import gather_scores

_DECIMALS = 4


@click.command(cls=Stage)
def main() -> None:
    """Write the metrics, which complete the report, and show Table 1."""
    paths.METRICS.unlink(missing_ok=True)  # so that a failure below leaves no stale metrics behind
    # `steady_params` loads params.yaml, and raises an error if that file or the code changes in the block.
    with steady_params(scoring_jobs, watch_everything=True) as (params, _):
        # Raise an error if the rest of the report was made from other settings or code.
        check_report(paths.PARAMS.parent, is_project=True)
        # The scores are gathered again rather than read from scores.json, which does not record its settings
        # and can be stale when this stage is run alone. `gather_scores` verifies every score that it reads.
        results = gather_scores(params)
        # The headline method must have a score. A planner has none if there were too few games to train it.
        chosen_job = scoring_job(params, params.method, params.seeds[0])
        refuse_left_out(chosen_job.output, f"{paths.PARAMS}: method: {params.method}")
        metrics = _metrics(params, results)
    write_text(paths.METRICS, json.dumps(metrics, indent=2) + "\n")
    if UNDER_LAUNCHER not in os.environ:  # `guesswhat run` prints these lines itself
        click.echo(closing_lines(params, with_agent=paths.AGENT.exists()))


def _metrics(params: Params, results: Results) -> dict[str, Any]:
    """Return the success of the chosen method and of all the others, in percent and averaged over seeds."""
    test_success = {}
    valid_success = {}
    for method, runs in by_method(results.runs).items():
        test_success[method] = round(fmean(run.success for run in runs), _DECIMALS)
        valid_success[method] = round(fmean(run.valid_success for run in runs), _DECIMALS)
    summary = read_json(paths.SUMMARY, "summary")
    return {
        "method": params.method,
        "success": test_success[params.method],
        "valid_success": valid_success[params.method],
        "data": describe_data(summary, params.data.label, params.game.oracle_noise),
        "table1": test_success,
        "validation": valid_success,
    }


if __name__ == "__main__":
    main()
