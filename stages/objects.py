"""Compute the features of each object's crop. This job is part of the stage `features`."""

from dataclasses import replace
from pathlib import Path

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.storage.formats import write_text


def work(attempt: Attempt) -> None:
    if not attempt.settings:
        return write_text(attempt.output / "off.txt", "features.objects is false\n")
    from guesswhat.data.features import FILE
    from guesswhat.data.images.extraction import extract_crops
    from guesswhat.data.sources.source import Source
    from guesswhat.data.table import read_boxes
    from guesswhat.jobs.checkpointing import resuming

    project = attempt.project
    settings = replace(attempt.settings["features"], batch_size=attempt.hardware.pictures_at_once)
    folder = Path(Source.load(project / paths.ACQUIRED, paths.at_home()).folder)
    device = attempt.device()
    with resuming(attempt, device) as checkpoints:
        boxes = read_boxes(project / paths.GAMES)
        workers = attempt.hardware.workers
        crops = extract_crops(boxes, folder, settings, device, workers, checkpoints, project / paths.BACKBONE)
        crops.save(attempt.output / FILE)
