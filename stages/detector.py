"""Fetch the object detector's weights once, for all the jobs that use them.

This script has no command of its own: its job is part of the stage `backbone`.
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
