"""Run a stage's work with checkpoints, and record its time."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from guesswhat.checkpoints import Checkpoints
from guesswhat.timing import timed
from stages import paths
from stages.progress import finish, progress_folder


@contextmanager
def resuming(stage: str, device: torch.device) -> Iterator[Checkpoints]:
    folder = progress_folder(stage)
    checkpoints = Checkpoints(folder, device)
    with timed(paths.timing(stage), earlier=lambda: checkpoints.earlier_seconds):
        yield checkpoints
    finish(folder)
