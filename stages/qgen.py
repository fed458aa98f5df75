"""The stage `qgen`: pretrain QGen, the question generator, on the questions of the successful games.

`main` only names the *jobs* (pieces of work) that it wants. For each job without a stored result, the
pipeline imports this script by its name, and calls `work` with an `Attempt`: the job's settings, inputs and
output path. `work` imports slow modules itself, so a finished stage ends quickly. See stages/__init__.py.
"""

from functools import partial

import click

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_job_by_hand, run_stage
from guesswhat.storage.keys.job import Job


def work(attempt: Attempt) -> None:
    """Pretrain one QGen. Unlike the Oracle and the Guesser, it needs the features of the whole pictures."""
    from guesswhat.data.features import Features
    from guesswhat.training.pretrain_qgen import train_qgen
    from stages.pretraining import pretrain

    features = Features.load(attempt.project / paths.FEATURES)
    pretrain(attempt, partial(train_qgen, features=features))


@click.command(cls=Stage)
@click.argument("seed", type=int, required=False)
def main(seed: int | None) -> None:
    """Pretrain the QGen of SEED, or of every seed."""
    if seed is None:
        run_stage("qgen")
    else:
        run_job_by_hand(Job("qgen", seed=seed))


if __name__ == "__main__":
    main()
