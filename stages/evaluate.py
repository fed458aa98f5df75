"""The stage `evaluate`: gather the scores and the played games of every row of Table 1 in data/evaluation.

Table 1 is the report's main table, with a row for each method. Earlier stages have already played the games,
in one *scoring job* for each row and seed. `scoring_jobs` lists those jobs.
"""

import click

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.jobs.make import make
from guesswhat.jobs.stage import Stage, steady_params
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.job import scoring_jobs
from guesswhat.storage.results import Results, Run, why_left_out


@click.command(cls=Stage)
def main() -> None:
    """Gather the scores of the supervised agents and of every run."""
    # `steady_params` loads params.yaml, and raises an error if that file or the code changes in the block.
    with steady_params(scoring_jobs, watch_everything=True) as (params, _):
        gather_scores(params).save(paths.EVALUATION)


def gather_scores(params: Params) -> Results:
    """Return the scores that belong to these settings. The stages `pages` and `report` call this too."""
    jobs = scoring_jobs(params)
    # This verifies each job's stored result and links it to `job.output`. It runs a job only if that result
    # is missing or stale.
    make(params, jobs)
    scores = []
    left_out = {}  # for each row that has no score because there were too few games to train it: the reason
    for job in jobs:
        reason = why_left_out(job.output)
        if reason:
            left_out[job.method] = reason
        else:
            scores.append(read_json(job.output / "score.json", "score"))
    runs = [Run(**score["run"]) for score in scores]
    # The first job scores the supervised agent. Its file also holds the fields of `Results` that all rows
    # share, such as the accuracy of the pretrained models.
    shared_fields = scores[0]["shared"]
    return Results(runs, beam=params.evaluate.beam, left_out=left_out, **shared_fields)


if __name__ == "__main__":
    main()
