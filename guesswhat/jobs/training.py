"""What the stages that train share. They show their curves in TensorBoard, and their pace to `--status`.

Those files are no output, so they decide nothing.
"""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import torch
from tensorboard.summary import Writer

from guesswhat.config import paths
from guesswhat.data.games.crops import Crops
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.jobs.progress import PACE, Job
from guesswhat.models.common.base import Model
from guesswhat.models.common.storage import save_model
from guesswhat.runtime.device import gpu_name, threads
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import write_json, writing
from guesswhat.storage.timing import timed

log = logging.getLogger(__name__)


class LiveCheckpoints(Checkpoints):
    """Training saves its curve after each epoch. This passes the new epochs on."""

    def __init__(self, job: Job, device: torch.device) -> None:
        super().__init__(job.folder / "checkpoints", device)
        self.live = (
            paths.at_home(paths.LIVE) / os.environ.get("DVC_EXP_NAME", "") / job.task.slug.removeprefix("rl-")
        )
        self.job, self.label, self.shown = job, job.task.name, Counter[str]()
        self.writer: Writer | None = None  # one file a job: TensorBoard keeps every file open

    def save(self, name: str, state: Mapping[str, Any]) -> None:
        self.job.check_loaded()
        super().save(name, state)
        if "share" in state:
            write_json(self.job.folder / PACE, "pace", {"epoch": state["share"], "seconds": self.seconds})
        if "curve" not in state:
            return
        epochs = state["curve"]["epochs"]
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
        write_json(self.job.folder / PACE, "pace", {"epoch": epochs[-1]["epoch"], "seconds": self.seconds})

    def close(self) -> None:
        if self.writer:
            with writing(self.live):
                self.writer.close()


@contextmanager
def resuming(job: Job, device: torch.device) -> Iterator[LiveCheckpoints]:
    """Do a job's work with checkpoints, and record its time."""
    checkpoints = LiveCheckpoints(job, device)
    with (
        closing(checkpoints),
        timed(job.timing, gpu_name(device), job.alone, lambda: checkpoints.resumed_seconds),
    ):
        yield checkpoints


def pretrain(job: Job, train: Callable[..., tuple[Model, Curve]]) -> None:
    vocabulary, device = Vocabulary.load(paths.VOCABULARY), job.device()
    settings = job.params.pretraining(job.task.stage, job.task.seed)
    with resuming(job, device) as checkpoints, threads(settings.threads):
        crops = None if job.task.stage == "qgen" else Crops.load()
        games = [Games.load(paths.GAMES, split, vocabulary, crops) for split in ("train", "valid")]
        model, curve = train(*games, vocabulary, settings=settings, device=device, checkpoints=checkpoints)
        save_model(model, vocabulary, job.output)
        curve.save(job.output)
    if len(curve.epochs) - curve.best_epoch < settings.patience:
        log.warning("%s: stopped by the limit on its epochs, not by validation", job.task.name)
