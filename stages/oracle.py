"""The stage `oracle`: pretrain the Oracle, which answers questions about the target, on the dataset's games.

Each seed gets an Oracle. One more is pretrained for scoring only, to test whether an agent's success carries
over to an Oracle that it did not train with.

`main` only names the *jobs* (pieces of work) that it wants. For each job without a stored result, the
pipeline imports this script by its name, and calls `work` with an `Attempt`: the job's settings, inputs and
output path. `work` imports slow modules itself, so a finished stage ends quickly. See stages/__init__.py.
"""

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
    if seed is None:
        run_stage("oracle")
    else:
        run_job_by_hand(Job("oracle", seed=seed))


if __name__ == "__main__":
    main()
