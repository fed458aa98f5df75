"""Show learning curves in TensorBoard while they grow. Its files are no output, so they decide nothing."""

import os
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from tensorboard.summary import Writer

from guesswhat.config import paths
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.formats import writing
from stages.common.home import at_home


class LiveCheckpoints(Checkpoints):
    """Training saves its curve after each epoch. This passes the new epochs on, as the run called `name`."""

    def __init__(self, folder: Path, device: torch.device, name: str) -> None:
        super().__init__(folder, device)
        self.live = at_home(paths.LIVE) / os.environ.get("DVC_EXP_NAME", "") / name
        self.shown = Counter[str]()

    def save(self, name: str, state: Mapping[str, Any]) -> None:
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
