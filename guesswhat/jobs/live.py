"""Show training while it goes on: its curves in TensorBoard, and its pace to `guesswhat run --status`.

These files are no output, so they decide nothing.
"""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import torch
from tensorboard.summary import Writer

from guesswhat.config import paths
from guesswhat.jobs.progress import PACE, Job
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.formats import write_json, writing
from guesswhat.storage.timing import timed


class LiveCheckpoints(Checkpoints):
    """Training saves its curve after each epoch. This passes the new epochs on."""

    def __init__(self, job: Job, device: torch.device) -> None:
        super().__init__(job.folder / "checkpoints", device)
        self.live = (
            paths.at_home(paths.LIVE) / os.environ.get("DVC_EXP_NAME", "") / job.task.slug.removeprefix("rl-")
        )
        self.job, self.shown = job, Counter[str]()

    def save(self, name: str, state: Mapping[str, Any]) -> None:
        self.job.check_loaded()
        super().save(name, state)
        if "curve" not in state:
            return
        if not self.shown:  # what an earlier attempt showed may be of other settings
            for file in self.live.glob("events.*"):
                file.unlink()
        epochs = state["curve"]["epochs"]
        with writing(self.live), closing(Writer(str(self.live))) as writer:
            for row in epochs[self.shown[name] :]:
                for measure in row.keys() - {"epoch"}:
                    writer.add_scalar(f"{name}/{measure}", row[measure], row["epoch"])
        self.shown[name] = len(epochs)
        write_json(self.job.folder / PACE, "pace", {"epoch": epochs[-1]["epoch"], "seconds": self.seconds})


@contextmanager
def resuming(job: Job, device: torch.device) -> Iterator[LiveCheckpoints]:
    """Do a job's work with checkpoints, and record its time."""
    checkpoints = LiveCheckpoints(job, device)
    with timed(job.timing, job.alone, lambda: checkpoints.resumed_seconds):
        yield checkpoints
