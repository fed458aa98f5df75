"""An example. In `methods`, write `anneal: {schedule: plugins.anneal:Annealed, start: 1.5, end: 1.0}`."""

from torch import Tensor

from guesswhat.tempering import Schedule


class Annealed(Schedule):
    """The temperature goes in a straight line from `start`, at the first step, to `end`, at the last."""

    def __init__(self, start: float = 1.5, end: float = 1.0) -> None:
        if min(start, end) < 0:
            raise ValueError("start and end must be 0 or more")
        self.start, self.end = start, end

    def tau(self, logits: Tensor, play: Tensor) -> float:
        # The trainer asks for each word's temperature, and moves `progress` from 0 to 1 over the run.
        return self.start + (self.end - self.start) * self.progress
