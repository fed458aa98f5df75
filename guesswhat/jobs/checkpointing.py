"""Checkpoints for the jobs that take long, such as an RL run. The scripts in stages/ call `resuming`.

A job's script gets an `Attempt` (attempt.py), which stands for one execution of the job. If an attempt is
interrupted, the next attempt with the same settings, inputs and code resumes from its checkpoints.

Saving a checkpoint is also the moment at which a job reports to the outside: it writes its learning curves
for TensorBoard, and its progress for the progress bars and `guesswhat run --status`.
"""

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
from guesswhat.jobs.pace import record_pace
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.formats import reporting_full_disk
from guesswhat.storage.store import CHECKPOINTS
from guesswhat.storage.timing import timed


@contextmanager
def resuming(attempt: Attempt, device: torch.device) -> Iterator["LiveCheckpoints"]:
    """Yield an object that saves and loads the job's checkpoints, and record how long the `with` block takes.

    If the job resumes, the recorded time includes what earlier attempts took to reach the loaded checkpoint.
    """
    checkpoints = LiveCheckpoints(attempt, device)
    timer = timed(
        attempt.timing,
        gpu=gpu_name(device),
        alone=attempt.is_alone,  # false if other jobs share this process, and so take some of the time
        earlier_seconds=lambda: checkpoints.resumed_seconds,  # known only once a checkpoint has been loaded
    )
    with closing(checkpoints), timer:
        yield checkpoints


class LiveCheckpoints(Checkpoints):
    """Checkpoints in a job's own folder, which report the job's progress whenever one is saved."""

    def __init__(self, attempt: Attempt, device: torch.device) -> None:
        super().__init__(attempt.folder / CHECKPOINTS, device)
        self.attempt = attempt
        self.label = attempt.job.name  # the name under which the training loop logs its epochs

        # The job rl@dynamic-0 appears in TensorBoard as dynamic-0, and qgen@0 as qgen-0. Each DVC experiment
        # gets a folder of its own, in the user's project even if the experiment runs in a copy of it.
        run_name = attempt.job.name.removeprefix("rl@").replace("@", "-")
        experiment = os.environ.get("DVC_EXP_NAME", "")
        self.tensorboard_folder = paths.path_in_users_project(paths.LIVE) / experiment / run_name
        # One writer, and so one file, serves all of the job's curves, since TensorBoard keeps each file open.
        self.writer: Writer | None = None
        self.epochs_written = Counter[str]()  # how many epochs TensorBoard has, by the checkpoint's name

    def save(self, name: str, state: Mapping[str, Any]) -> None:
        """Save a checkpoint, and report the progress that it holds.

        If the job trains a model, `state["curve"]` has a row of measures for each epoch so far. If it goes
        through pictures, `state["share"]` is the fraction of them that is done.
        """
        # Fail if the job's code or data was edited. Otherwise, a later attempt would resume from here
        # as if the unedited files had produced it.
        self.attempt.check_files()
        super().save(name, state)
        if "curve" in state:
            epochs = state["curve"]["epochs"]
            self._write_to_tensorboard(name, epochs)
            record_pace(self.attempt, done=epochs[-1]["epoch"], seconds=self.seconds)
        elif state.get("share") is not None:
            record_pace(self.attempt, done=state["share"], seconds=self.seconds)

    def close(self) -> None:
        if self.writer:
            with reporting_full_disk(self.tensorboard_folder):
                self.writer.close()

    def _write_to_tensorboard(self, name: str, epochs: list[dict[str, float]]) -> None:
        """Write the epochs of this curve that have not been written yet."""
        with reporting_full_disk(self.tensorboard_folder):  # turns a full disk into a plain error message
            if not self.writer:
                # Delete the curves that an earlier job of this name has left, since it may have had other
                # settings. A resumed job loses nothing, because it writes all its epochs again below.
                for file in self.tensorboard_folder.glob("events.*"):
                    file.unlink()
                self.writer = Writer(str(self.tensorboard_folder))
            for row in epochs[self.epochs_written[name] :]:
                for measure in row.keys() - {"epoch"}:
                    self.writer.add_scalar(f"{name}/{measure}", row[measure], row["epoch"])
            self.writer.flush()
        self.epochs_written[name] = len(epochs)
