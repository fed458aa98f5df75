"""The stage `features`: compute the image features of every picture, which are what QGen sees of it.

`main` only names the *jobs* (pieces of work) that it wants. For each job without a stored result, the
pipeline imports this script by its name, and calls `work` with an `Attempt`: the job's settings, inputs and
output path. `work` imports slow modules itself, so a finished stage ends quickly. See stages/__init__.py.
"""

from dataclasses import replace
from pathlib import Path

import click

from guesswhat.config import paths
from guesswhat.config.settings import DETECTIONS
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_stage


def work(attempt: Attempt) -> None:
    """Run the pretrained image network, or the detector, on all the pictures, and save the features."""
    from guesswhat.data.images.extraction import extract_features
    from guesswhat.data.sources.source import Source
    from guesswhat.data.table import read_pictures
    from guesswhat.jobs.checkpointing import resuming

    project = attempt.project  # a temporary folder, laid out like a project, with only this job's inputs
    # `paths.ACQUIRED` holds the record of where the picture files are. A relative path in that record starts
    # from the user's real project folder.
    source = Source.load(project / paths.ACQUIRED, home=paths.path_in_users_project())
    # A change to a job's settings makes it run again. The batch size should not, so it is passed separately.
    settings = replace(attempt.settings["features"], batch_size=attempt.hardware.pictures_at_once)
    # With `backbone: detections`, the features describe the objects that a detector finds in the picture.
    weights_path = paths.DETECTOR if settings.backbone == DETECTIONS else paths.BACKBONE
    device = attempt.device()
    with resuming(attempt, device) as checkpoints:  # an interrupted job resumes from its last checkpoint
        pictures = read_pictures(project / paths.GAMES)
        features = extract_features(
            pictures,
            Path(source.folder),
            settings,
            device,
            workers=attempt.hardware.workers,
            checkpoints=checkpoints,
            saved=project / weights_path,
        )
        features.save(attempt.output)


@click.command(cls=Stage)
def main() -> None:
    """Compute the image features, and those of the objects' crops if features.objects is true."""
    run_stage("features")  # its two jobs are `work` above and `work` in objects.py


if __name__ == "__main__":
    main()
