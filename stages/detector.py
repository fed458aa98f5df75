"""Fetch the detector's weights once. This job is part of the stage `backbone`."""

from guesswhat.jobs.attempt import Attempt
from guesswhat.storage.formats import write_text


def work(attempt: Attempt) -> None:
    if not attempt.settings:
        return write_text(attempt.output / "off.txt", "No player is given detections\n")
    import torch

    from guesswhat.data.images.detector import Detector

    Detector(attempt.settings["features.detector"], torch.device("cpu")).save(attempt.output)
