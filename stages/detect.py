"""The `detect` stage."""

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.data.games.detections import Detections
from guesswhat.jobs.progress import Job
from guesswhat.jobs.stage import Stage, long, short
from guesswhat.jobs.tasks import DETECT


def work(job: Job) -> None:
    from guesswhat.data.games.table import read_pictures
    from guesswhat.data.images.extraction import detect
    from guesswhat.data.sources.refetch import restore_pictures
    from guesswhat.jobs.training import resuming

    params = job.params
    with resuming(job, device := job.device()) as checkpoints:
        folder = restore_pictures(params, pictures := read_pictures(paths.GAMES, ("valid", "test")))
        detect(pictures, folder, params.features.detector, device, checkpoints).save(job.output)


@click.command(cls=Stage)
def main() -> None:
    """Find the objects in the validation and test pictures, if a questioner is given them."""
    if load_params().detector_in_use:
        return long(DETECT, work)
    with short(DETECT):
        Detections().save(paths.DETECTIONS)


if __name__ == "__main__":
    main()
