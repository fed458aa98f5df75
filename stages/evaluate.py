"""Gather the scores and the played games of every row of Table 1."""

import click

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.jobs.make import make
from guesswhat.jobs.stage import Stage, steady_params
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.job import scorings
from guesswhat.storage.results import Results, Run, why_left_out


def gather_scores(params: Params) -> Results:
    """Make sure that the workspace holds the results of the present settings, and return their scores."""
    make(params, scorings(params))
    scores = []
    left_out = {}
    for job in scorings(params):
        if reason := why_left_out(job.output):
            left_out[job.method] = reason
        else:
            scores.append(read_json(job.output / "score.json", "score"))
    runs = [Run(**score["run"]) for score in scores]
    return Results(runs, **scores[0]["shared"], beam=params.evaluate.beam, left_out=left_out)


@click.command(cls=Stage)
def main() -> None:
    """Gather the scores of the supervised agents and of every run."""
    with steady_params(scorings, whole=True) as (params, _):
        gather_scores(params).save(paths.EVALUATION)


if __name__ == "__main__":
    main()
