"""Two slips of the authors' released code, as a loss. Copy this file into plugins/, and add the entry

slips: {schedule: single, tau: 1.0, loss: plugins.slips:with_slips}
"""

from torch import Tensor

from guesswhat.extending import STOP, Words


def with_slips(words: Words, questions: int = 8) -> Tensor:
    """The last of a game's `questions` gets no gradient, and neither does the token that ends a dialogue."""
    credited = (words.turns < questions - 1) & (words.actions != STOP)
    return -(credited * words.advantages * words.log_probs).sum()
