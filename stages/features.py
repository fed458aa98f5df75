"""The `features` stage."""

import click

from guesswhat.config import paths
from guesswhat.jobs.progress import Job
from guesswhat.jobs.stage import Stage, long
from guesswhat.jobs.tasks import FEATURES


def work(job: Job) -> None:
    from guesswhat.data.games.table import read_pictures
    from guesswhat.data.images.extraction import extract_features
    from guesswhat.data.sources.refetch import restore_pictures
    from guesswhat.jobs.training import resuming

    params = job.params
    with resuming(job, device := job.device()) as checkpoints:
        folder = restore_pictures(params, pictures := read_pictures(paths.GAMES))
        settings = params.features_at_home
        extract_features(pictures, folder, settings, device, params.workers, checkpoints).save(job.output)


@click.command(cls=Stage)
def main() -> None:
    """Compute each picture's image vector."""
    long(FEATURES, work)


if __name__ == "__main__":
    main()
