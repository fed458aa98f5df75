"""The stage `models`: gather each seed's pretrained models in data/models/SEED.

The stages `oracle`, `guesser` and `qgen` train the models. DVC does not let three stages share an output
folder, so they write to data/pretrained, and this stage owns data/models.
"""

import click

from guesswhat.jobs.make import make
from guesswhat.jobs.stage import Stage, steady_params
from guesswhat.storage.keys.job import pretraining_jobs


@click.command(cls=Stage)
def main() -> None:
    """Gather the pretrained models."""
    # A job is one model with one seed, and `pretraining_jobs` lists them all. `steady_params` loads
    # params.yaml, and raises an error if these jobs' settings or code change in the block.
    with steady_params(pretraining_jobs) as (params, jobs):
        make(params, jobs)  # the jobs are finished by now, so this only links their results into data/models


if __name__ == "__main__":
    main()
