"""The `guesser` and `belief` stages."""

import click

from guesswhat.jobs.progress import Job
from guesswhat.jobs.stage import Stage, long
from guesswhat.jobs.tasks import Task


def work(job: Job) -> None:
    from guesswhat.jobs.training import pretrain
    from guesswhat.training.pretraining.guesser import train_guesser

    pretrain(job, train_guesser)


@click.command(cls=Stage)
@click.argument("seed", type=int)
@click.option(
    "--belief", is_flag=True, help="Train the Guesser that keeps a belief, whatever guesser.model is."
)
def main(seed: int, belief: bool) -> None:
    """Train a seed's Guesser on the successful games."""
    long(Task("belief" if belief else "guesser", seed=seed), work)


if __name__ == "__main__":
    main()
