"""Pretrain a QGen on the questions of the successful games."""

from functools import partial

import click

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, make_by_hand, make_stage
from guesswhat.storage.keys.job import Job


def work(attempt: Attempt) -> None:
    from guesswhat.data.features import Features
    from guesswhat.training.pretrain_qgen import train_qgen
    from stages.pretraining import pretrain

    pretrain(attempt, partial(train_qgen, features=Features.load(attempt.project / paths.FEATURES)))


@click.command(cls=Stage)
@click.argument("seed", type=int, required=False)
def main(seed: int | None) -> None:
    """Pretrain the QGen of SEED, or of every seed."""
    if seed is None:
        make_stage("qgen")
    else:
        make_by_hand(Job("qgen", seed=seed))


if __name__ == "__main__":
    main()
