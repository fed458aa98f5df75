"""Compute the image features of each object's crop, so that the Oracle and the Guesser can see the objects.

This script has no command of its own: its job is part of the stage `features`.
"""

from dataclasses import replace
from pathlib import Path

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.storage.formats import write_text


def work(attempt: Attempt) -> None:
    """Run the pretrained image network on the box around each object, and save the features."""
    if not attempt.settings:  # the job is switched off, but DVC still expects an output
        write_text(attempt.output / "off.txt", "features.objects is false\n")
        return
    from guesswhat.data.features import CROPS_FILE
    from guesswhat.data.images.extraction import extract_crops
    from guesswhat.data.sources.source import Source
    from guesswhat.data.table import read_boxes
    from guesswhat.jobs.checkpointing import resuming

    project = attempt.project  # a folder that is laid out like a project, and holds this job's inputs
    source = Source.load(
        project / paths.ACQUIRED, paths.path_in_users_project()
    )  # says where the picture files are
    # The batch size comes with the hardware, so that changing it does not compute the features again.
    settings = replace(attempt.settings["features"], batch_size=attempt.hardware.pictures_at_once)
    device = attempt.device()
    with resuming(attempt, device) as checkpoints:
        boxes = read_boxes(project / paths.GAMES)
        crops = extract_crops(
            boxes,
            Path(source.folder),
            settings,
            device,
            workers=attempt.hardware.workers,
            checkpoints=checkpoints,
            saved=project / paths.BACKBONE,
        )
        crops.save(attempt.output / CROPS_FILE)
