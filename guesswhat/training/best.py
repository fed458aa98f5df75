"""Keep the weights of the epoch that was best on validation. Pretraining and RL restore them at the end."""

import copy
import math
from typing import Any

from torch import nn


class BestWeights:
    """Holds a copy of some models' weights, from the epoch with the highest score so far."""

    def __init__(self, *models: nn.Module) -> None:
        self.models = nn.ModuleList(models)
        self.score = -math.inf
        self.epoch = 0
        self.weights = copy.deepcopy(self.models.state_dict())

    def keep_if_best(self, score: float, epoch: int) -> None:
        """Copy the models' present weights if `score` is the highest yet. A tie goes to the earlier epoch."""
        if score > self.score:
            self.score = score
            self.epoch = epoch
            self.weights = copy.deepcopy(self.models.state_dict())

    def restore(self) -> None:
        """Load the best weights into the models."""
        self.models.load_state_dict(self.weights)

    def state_dict(self) -> dict[str, Any]:
        """Return both the models' present weights and the best ones, for a checkpoint."""
        return {
            "now": self.models.state_dict(),
            "best": self.weights,
            "score": self.score,
            "epoch": self.epoch,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Load the checkpoint's present weights into the models, and remember its best ones."""
        self.models.load_state_dict(state["now"])
        self.weights = state["best"]
        self.score = state["score"]
        self.epoch = state["epoch"]
