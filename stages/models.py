"""Gather each seed's pretrained models in data/models/SEED, a folder that three DVC stages cannot share."""

import click

from guesswhat.jobs.make import make
from guesswhat.jobs.stage import Stage, steady_params
from guesswhat.storage.keys.job import all_jobs


@click.command(cls=Stage)
def main() -> None:
    """Gather the pretrained models."""
    with steady_params(lambda params: [job for job in all_jobs(params) if job.is_pretraining]) as (
        params,
        jobs,
    ):
        make(params, jobs)


if __name__ == "__main__":
    main()
