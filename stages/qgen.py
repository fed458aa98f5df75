"""The `qgen` stage."""

from functools import partial

import click

from guesswhat.config import paths
from guesswhat.jobs.progress import Job
from guesswhat.jobs.stage import Stage, long
from guesswhat.jobs.tasks import Task


def work(job: Job) -> None:
    from guesswhat.data.games.features import Features
    from guesswhat.jobs.training import pretrain
    from guesswhat.training.pretraining.qgen import train_qgen

    pretrain(job, partial(train_qgen, features=Features.load(paths.FEATURES)))


@click.command(cls=Stage)
@click.argument("seed", type=int)
def main(seed: int) -> None:
    """Train a seed's QGen on the questions of the successful games."""
    long(Task("qgen", seed=seed), work)


if __name__ == "__main__":
    main()
