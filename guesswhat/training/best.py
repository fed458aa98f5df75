"""Keep the weights of the epoch that was best on validation."""

import copy
import math
from typing import Any

from torch import nn


class Best:
    def __init__(self, *models: nn.Module) -> None:
        self.models = nn.ModuleList(models)
        self.score, self.epoch = -math.inf, 0
        self.state = copy.deepcopy(self.models.state_dict())

    def offer(self, score: float, epoch: int) -> None:
        """Take the models' present weights if `score` is the highest yet. A tie goes to the earlier epoch."""
        if score > self.score:
            self.score, self.epoch = score, epoch
            self.state = copy.deepcopy(self.models.state_dict())

    def restore(self) -> None:
        self.models.load_state_dict(self.state)

    def state_dict(self) -> dict[str, Any]:
        """Return the models' present weights, and the best."""
        return {"now": self.models.state_dict(), "best": self.state, "score": self.score, "epoch": self.epoch}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.models.load_state_dict(state["now"])
        self.state, self.score, self.epoch = state["best"], state["score"], state["epoch"]
