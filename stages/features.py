"""Compute the image features of every picture."""

from dataclasses import replace
from pathlib import Path

import click

from guesswhat.config import paths
from guesswhat.config.settings import DETECTIONS
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, make_stage


def work(attempt: Attempt) -> None:
    from guesswhat.data.images.extraction import extract_features
    from guesswhat.data.sources.source import Source
    from guesswhat.data.table import read_pictures
    from guesswhat.jobs.checkpointing import resuming

    project = attempt.project
    settings = replace(attempt.settings["features"], batch_size=attempt.hardware.pictures_at_once)
    weights = project / (paths.DETECTOR if settings.backbone == DETECTIONS else paths.BACKBONE)
    folder = Path(Source.load(project / paths.ACQUIRED, paths.at_home()).folder)
    device = attempt.device()
    with resuming(attempt, device) as checkpoints:
        pictures = read_pictures(project / paths.GAMES)
        workers = attempt.hardware.workers
        features = extract_features(pictures, folder, settings, device, workers, checkpoints, weights)
        features.save(attempt.output)


@click.command(cls=Stage)
def main() -> None:
    """Compute the image features, and those of the objects' crops if features.objects is true."""
    make_stage("features")


if __name__ == "__main__":
    main()
