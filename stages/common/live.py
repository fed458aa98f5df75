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
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.formats import write_json, writing
from guesswhat.storage.timing import timed
from stages.common.home import at_home
from stages.common.progress import PACE, Progress


class LiveCheckpoints(Checkpoints):
    """Training saves its curve after each epoch. This passes the new epochs on."""

    def __init__(self, progress: Progress, device: torch.device) -> None:
        super().__init__(progress.checkpoints, device)
        name = progress.task.name.removeprefix("rl@").replace("@", "-")
        self.live = at_home(paths.LIVE) / os.environ.get("DVC_EXP_NAME", "") / name
        self.pace, self.shown = progress.folder / PACE, Counter[str]()
        self.prefix = ""  # keeps apart the models of a task that trains several

    def load(self, name: str) -> dict[str, Any] | None:
        return super().load(self.prefix + name)

    def save(self, name: str, state: Mapping[str, Any]) -> None:
        super().save(name := self.prefix + name, state)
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
        write_json(self.pace, "pace", {"epoch": epochs[-1]["epoch"], "seconds": self.seconds})


@contextmanager
def resuming(progress: Progress, device: torch.device, alone: bool = True) -> Iterator[LiveCheckpoints]:
    """Do a task's work with checkpoints, record its time, and mark it as finished."""
    checkpoints = LiveCheckpoints(progress, device)
    with timed(progress.timing, alone, lambda: checkpoints.resumed_seconds):
        yield checkpoints
    progress.finish()
