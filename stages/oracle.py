"""The `oracle` and `other_oracle` stages."""

import click

from guesswhat.jobs.progress import Job
from guesswhat.jobs.stage import Stage, long
from guesswhat.jobs.tasks import OTHER_ORACLE, Task


def work(job: Job) -> None:
    from guesswhat.jobs.training import pretrain
    from guesswhat.training.pretraining.oracle import train_oracle

    pretrain(job, train_oracle)


@click.command(cls=Stage)
@click.argument("seed", type=int, required=False)
def main(seed: int | None) -> None:
    """Train a seed's Oracle on the recorded answers. With no SEED, train the one that only scoring uses."""
    long(OTHER_ORACLE if seed is None else Task("oracle", seed=seed), work)


if __name__ == "__main__":
    main()
