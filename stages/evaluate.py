"""The stage `evaluate`: gather the scores and the played games of every row of Table 1 in data/evaluation.

Earlier stages have played the games, in one scoring job for each row and seed.
"""

import click

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.jobs.make import make
from guesswhat.jobs.stage import Stage, steady_params
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.job import scorings
from guesswhat.storage.results import Results, Run, why_left_out


@click.command(cls=Stage)
def main() -> None:
    """Gather the scores of the supervised agents and of every run."""
    with steady_params(scorings, watch_everything=True) as (params, _):  # fails if settings or code change
        gather_scores(params).save(paths.EVALUATION)


def gather_scores(params: Params) -> Results:
    """Return the scores that belong to these settings. The stages `pages` and `report` call this too."""
    jobs = scorings(params)
    make(params, jobs)  # verifies each result and links it into place, or makes it if it is missing or stale
    scores = []
    left_out = {}  # the reason for each player that the data is too small for
    for job in jobs:
        reason = why_left_out(job.output)
        if reason:
            left_out[job.method] = reason
        else:
            scores.append(read_json(job.output / "score.json", "score"))
    runs = [Run(**score["run"]) for score in scores]
    # The first score is a supervised agent's. It also holds the fields of `Results` that belong to no run.
    shared_fields = scores[0]["shared"]
    return Results(runs, beam=params.evaluate.beam, left_out=left_out, **shared_fields)


if __name__ == "__main__":
    main()
