"""Pretrain a Guesser on the successful games."""

import click

from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, make_by_hand, make_stage
from guesswhat.storage.keys.job import Job


def work(attempt: Attempt) -> None:
    from guesswhat.training.pretrain_guesser import train_guesser
    from stages.pretraining import pretrain

    pretrain(attempt, train_guesser)


@click.command(cls=Stage)
@click.argument("seed", type=int, required=False)
@click.option("--belief", is_flag=True, help="With SEED: pretrain the Guesser that keeps a belief.")
def main(seed: int | None, belief: bool) -> None:
    """Pretrain the Guesser of SEED. Without one, pretrain both Guessers of every seed."""
    if seed is None:
        make_stage("guesser")
    else:
        make_by_hand(Job("belief" if belief else "guesser", seed=seed))


if __name__ == "__main__":
    main()
