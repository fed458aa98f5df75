"""Checkpoints for the jobs that take long. They also show the curves in TensorBoard, and the pace."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import torch
from tensorboard.summary import Writer

from guesswhat.config import paths
from guesswhat.device import gpu_name
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.pace import PACE
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.formats import write_json, writing
from guesswhat.storage.store import CHECKPOINTS
from guesswhat.storage.timing import timed


class LiveCheckpoints(Checkpoints):
    """Training saves its curve after each epoch. This passes the new epochs on."""

    def __init__(self, attempt: Attempt, device: torch.device) -> None:
        super().__init__(attempt.folder / CHECKPOINTS, device)
        self.attempt = attempt
        self.label = attempt.job.name
        name = self.label.removeprefix("rl@").replace("@", "-")
        self.live = paths.at_home(paths.LIVE) / os.environ.get("DVC_EXP_NAME", "") / name
        self.shown = Counter[str]()
        self.writer: Writer | None = None  # one file a job: TensorBoard keeps every file open

    def save(self, name: str, state: Mapping[str, Any]) -> None:
        self.attempt.check_files()
        super().save(name, state)
        if "curve" in state:
            self._show(name, state["curve"]["epochs"])
        done = state["curve"]["epochs"][-1]["epoch"] if "curve" in state else state.get("share")
        if done is not None:
            write_json(self.attempt.folder / PACE, "pace", {"epoch": done, "seconds": self.seconds})

    def _show(self, name: str, epochs: list[dict[str, float]]) -> None:
        with writing(self.live):
            if not self.writer:
                for file in self.live.glob("events.*"):  # an earlier attempt may have had other settings
                    file.unlink()
                self.writer = Writer(str(self.live))
            for row in epochs[self.shown[name] :]:
                for measure in row.keys() - {"epoch"}:
                    self.writer.add_scalar(f"{name}/{measure}", row[measure], row["epoch"])
            self.writer.flush()
        self.shown[name] = len(epochs)

    def close(self) -> None:
        if self.writer:
            with writing(self.live):
                self.writer.close()


@contextmanager
def resuming(attempt: Attempt, device: torch.device) -> Iterator[LiveCheckpoints]:
    """Yield the job's checkpoints, and record the time that the block takes."""
    checkpoints = LiveCheckpoints(attempt, device)
    with (
        closing(checkpoints),
        timed(attempt.timing, gpu_name(device), attempt.is_alone, lambda: checkpoints.resumed_seconds),
    ):
        yield checkpoints
