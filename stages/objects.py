"""Compute the image features of each object's crop, so that the Oracle and the Guesser can see the objects.

This script has no `main`, because its job is part of the stage `features`.

Unless the job's result is already stored, the pipeline imports this script by its name, and calls `work` with
an `Attempt`: the job's settings, inputs and output path. `work` imports slow modules itself, so that a job
that is switched off ends quickly. See stages/__init__.py.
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

    project = attempt.project  # a temporary folder, laid out like a project, with only this job's inputs
    # `paths.ACQUIRED` holds the record of where the picture files are. A relative path in that record starts
    # from the user's real project folder.
    source = Source.load(project / paths.ACQUIRED, home=paths.path_in_users_project())
    # A change to a job's settings makes it run again. The batch size should not, so it is passed separately.
    settings = replace(attempt.settings["features"], batch_size=attempt.hardware.pictures_at_once)
    device = attempt.device()
    with resuming(attempt, device) as checkpoints:  # an interrupted job resumes from its last checkpoint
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
