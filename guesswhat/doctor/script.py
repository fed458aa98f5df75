"""Make an untrained QGen ask given questions, so that timing it tells what a trained one will cost.

Left alone, it runs on to the longest question allowed.
"""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from guesswhat.selfplay.batch import Chooser


class Script(NamedTuple):
    """Words [games, turns, words] and guesses [games] that take the place of those drawn."""

    words: Tensor
    guesses: Tensor


@dataclass
class Scripted:
    """A chooser that does the work of `chooser`, and then follows the script."""

    chooser: Chooser
    script: Script

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        self.chooser.word(logits, games, turn, position)
        return self.script.words[:, turn, position].index_select(0, games)

    def guess(self, logits: Tensor) -> Tensor:
        self.chooser.guess(logits)
        return self.script.guesses
