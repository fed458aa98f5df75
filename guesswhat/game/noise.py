"""A noisy Oracle: which of its Yes and No answers are flipped.

That follows from a game's noise seed and the turn alone. So it is the same for every questioner, on every
device and in any batch, and a higher level flips all that a lower one does.
"""

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.vocabulary import NO, YES

_RANGE = 2**32


def mix(seeds: Tensor, salt: int | Tensor) -> Tensor:
    """Return other seeds for each `salt`, spread evenly from 0 to below 2 ** 32."""
    return _hash(_hash(seeds) + salt)


def _hash(values: Tensor) -> Tensor:
    values = ((values ^ values >> 32) + 0x9E3779B9) % _RANGE
    for _ in range(3):
        values = (values ^ values >> 16) * 0x45D9F3B % _RANGE
    return values ^ values >> 16


def draw_flips(seeds: Tensor, rules: GameSettings) -> Tensor | None:
    """Tell for each game and turn whether its answer is flipped. Without noise, return None."""
    if not rules.oracle_noise:
        return None
    turns = torch.arange(rules.max_questions, device=seeds.device)
    return mix(seeds[:, None], turns) < round(rules.oracle_noise * _RANGE)


def flipped(answers: Tensor, flips: Tensor) -> Tensor:
    """Swap Yes and No where `flips` is true. N/A stays."""
    return torch.where(flips & ((answers == YES) | (answers == NO)), YES + NO - answers, answers)
