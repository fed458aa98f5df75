"""Make an untrained QGen ask given questions, so that timing it tells what a trained one will cost.

Left alone, it runs on to the longest question allowed.
"""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from guesswhat.game.rollout import Sampler


class Script(NamedTuple):
    """Words [games, turns, words] and guesses [games] that take the place of those drawn."""

    words: Tensor
    guesses: Tensor


@dataclass
class Scripted:
    """A sampler that does the work of `sampler`, and then follows the script."""

    sampler: Sampler
    script: Script

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        self.sampler.word(logits, games, turn, position)
        return self.script.words[:, turn, position % self.script.words.shape[2]].index_select(0, games)

    def guess(self, logits: Tensor) -> Tensor:
        self.sampler.guess(logits)
        return self.script.guesses
