"""The `features` stage."""

from pathlib import Path

import click

from guesswhat.config import paths
from guesswhat.jobs.progress import Job
from guesswhat.jobs.stage import Stage, long
from guesswhat.jobs.tasks import FEATURES


def work(job: Job) -> None:
    from guesswhat.data.games.table import read_pictures
    from guesswhat.data.images.extraction import extract_features
    from guesswhat.data.sources.refetch import restore_pictures
    from guesswhat.data.sources.source import Source
    from guesswhat.jobs.training import resuming

    params, folder = job.params, Path(Source.load(paths.ACQUIRED, paths.at_home()).folder)
    with resuming(job, device := job.device()) as checkpoints:
        restore_pictures(params, folder, pictures := read_pictures(paths.GAMES))
        settings = params.features_at_home
        extract_features(pictures, folder, settings, device, params.workers, checkpoints).save(job.output)


@click.command(cls=Stage)
def main() -> None:
    """Compute each picture's image vector."""
    long(FEATURES, work)


if __name__ == "__main__":
    main()
