"""The stage `guesser`: pretrain the Guesser, which picks the target after a dialogue, on successful games.

Each seed gets two Guessers: the one that params.yaml describes, and the *belief* Guesser, which updates a
probability for each object after every answer. The belief Guesser is used by any method that has
`guesser: belief` in params.yaml, and by the planner (see learn.py).

`main` only names the *jobs* (pieces of work) that it wants. For each job without a stored result, the
pipeline imports this script by its name, and calls `work` with an `Attempt`: the job's settings, inputs and
output path. `work` imports slow modules itself, so a finished stage ends quickly. See stages/__init__.py.
"""

import click

from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_job_by_hand, run_stage
from guesswhat.storage.keys.job import Job


def work(attempt: Attempt) -> None:
    """Pretrain one Guesser. The job's settings say which kind."""
    from guesswhat.training.pretrain_guesser import train_guesser
    from stages.pretraining import pretrain

    pretrain(attempt, train_guesser)


@click.command(cls=Stage)
@click.argument("seed", type=int, required=False)
@click.option("--belief", is_flag=True, help="With SEED: pretrain the Guesser that keeps a belief.")
def main(seed: int | None, belief: bool) -> None:
    """Pretrain the Guesser of SEED. Without one, pretrain both Guessers of every seed."""
    if seed is None:
        run_stage("guesser")
    else:
        run_job_by_hand(Job("belief" if belief else "guesser", seed=seed))


if __name__ == "__main__":
    main()
