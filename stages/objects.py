"""The `objects` stage."""

import shutil

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.jobs.progress import Job
from guesswhat.jobs.stage import Stage, long, short
from guesswhat.jobs.tasks import OBJECTS
from guesswhat.storage.formats import write_text


def work(job: Job) -> None:
    from guesswhat.data.games.crops import FILE
    from guesswhat.data.games.table import read_boxes, read_pictures
    from guesswhat.data.images.extraction import extract_crops
    from guesswhat.data.sources.refetch import restore_pictures
    from guesswhat.jobs.training import resuming

    params = job.params
    with resuming(job, device := job.device()) as checkpoints:
        folder = restore_pictures(params, read_pictures(paths.GAMES))
        boxes, settings = read_boxes(paths.GAMES), params.features_at_home
        extract_crops(boxes, folder, settings, device, params.workers, checkpoints).save(job.output / FILE)


@click.command(cls=Stage)
def main() -> None:
    """Compute the vector of each object's crop, if features.objects is true."""
    if load_params().features.objects:
        return long(OBJECTS, work)
    with short(OBJECTS):
        shutil.rmtree(paths.OBJECTS, ignore_errors=True)  # by hand, nothing else deletes the vectors
        write_text(paths.OBJECTS / "off.txt", "features.objects is false\n")


if __name__ == "__main__":
    main()
