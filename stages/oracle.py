"""The stage `oracle`: pretrain the Oracle, which answers questions about the target, on recorded games."""

import click

from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_job_by_hand, run_stage
from guesswhat.storage.keys.job import Job


def work(attempt: Attempt) -> None:
    """Pretrain one Oracle."""
    from guesswhat.training.pretrain_oracle import train_oracle
    from stages.pretraining import pretrain

    pretrain(attempt, train_oracle)


@click.command(cls=Stage)
@click.argument("seed", type=int, required=False)
def main(seed: int | None) -> None:
    """Pretrain the Oracle of SEED. Without one, pretrain every seed's, and the second Oracle for scoring."""
    # Both calls below run `work` for each job whose result is not stored yet.
    if seed is None:
        run_stage("oracle")
    else:
        run_job_by_hand(Job("oracle", seed=seed))


if __name__ == "__main__":
    main()
