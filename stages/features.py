"""The stage `features`: compute the image features of every picture, which are what QGen sees of it."""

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

    project = attempt.project  # a folder that is laid out like a project, and holds this job's inputs
    source = Source.load(
        project / paths.ACQUIRED, paths.path_in_users_project()
    )  # says where the picture files are
    # The batch size comes with the hardware, so that changing it does not compute the features again.
    settings = replace(attempt.settings["features"], batch_size=attempt.hardware.pictures_at_once)
    weights = paths.DETECTOR if settings.backbone == DETECTIONS else paths.BACKBONE
    device = attempt.device()
    with resuming(attempt, device) as checkpoints:
        pictures = read_pictures(project / paths.GAMES)
        features = extract_features(
            pictures,
            Path(source.folder),
            settings,
            device,
            workers=attempt.hardware.workers,
            checkpoints=checkpoints,
            saved=project / weights,
        )
        features.save(attempt.output)


@click.command(cls=Stage)
def main() -> None:
    """Compute the image features, and those of the objects' crops if features.objects is true."""
    run_stage("features")  # it calls `work` here and in objects.py, unless their results are stored


if __name__ == "__main__":
    main()
