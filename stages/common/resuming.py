"""Run a stage's work with checkpoints, and record its time."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from guesswhat.config import paths
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.timing import timed
from stages.common.live import LiveCheckpoints
from stages.common.progress import finish, progress_folder


@contextmanager
def resuming(stage: str, device: torch.device) -> Iterator[Checkpoints]:
    folder = progress_folder(stage)
    checkpoints = LiveCheckpoints(folder, device, stage)
    with timed(paths.timing(stage), resumed=lambda: checkpoints.resumed_seconds):
        yield checkpoints
    finish(folder)
