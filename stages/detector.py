"""Fetch the object detector's weights once, for all the jobs that use them.

This script has no `main`, because its job is part of the stage `backbone`.

Unless the job's result is already stored, the pipeline imports this script by its name, and calls `work` with
an `Attempt`: the job's settings, inputs and output path. `work` imports slow modules itself, so that a job
that is switched off ends quickly. See stages/__init__.py.
"""

from guesswhat.jobs.attempt import Attempt
from guesswhat.storage.formats import write_text


def work(attempt: Attempt) -> None:
    """Load the detector that `features.detector` names, and save a copy as the job's output."""
    if not attempt.settings:  # the job is switched off, but DVC still expects an output
        write_text(attempt.output / "off.txt", "No player is given detections\n")
        return
    import torch

    from guesswhat.data.images.detector import Detector

    detector = Detector(attempt.settings["features.detector"], torch.device("cpu"))
    detector.save(attempt.output)
