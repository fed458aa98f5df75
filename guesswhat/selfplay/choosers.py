"""Greedy play, for evaluation, and tempered play, for training."""

from dataclasses import dataclass

import torch
from torch import Tensor

from guesswhat.tempering import Schedule, draw


class Greedy:
    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        return logits.argmax(-1)

    def guess(self, logits: Tensor) -> Tensor:
        return logits.argmax(-1)


@dataclass
class Tempered:
    """Draws at the schedule's temperatures. The plays of one game are neighbours in the batch."""

    schedule: Schedule
    generator: torch.Generator
    guess_tau: float = 1.0

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        return draw(logits, self.schedule.tau(logits, games % self.schedule.plays), self.generator)

    def guess(self, logits: Tensor) -> Tensor:
        return draw(logits.detach(), self.guess_tau, self.generator)
