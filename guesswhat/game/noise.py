"""Oracle noise: the game loop flips each Yes or No answer with the probability `game.oracle_noise`.

No random generator is used. Each game has a *noise seed*, and a hash of that seed and the question's number
decides whether the answer is flipped. So every questioner meets the same flips, on every device and in any
batch, and a higher noise level flips every answer that a lower one does.
"""

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.vocabulary import NO, YES

_HASH_RANGE = 2**32
_OFFSET = 0x9E3779B9  # 2**32 divided by the golden ratio; without it, 0 would hash to 0
_MULTIPLIER = 0x45D9F3B  # a constant that is known to scramble 32-bit integers well
_ROUNDS = 3


def draw_flips(seeds: Tensor, rules: GameSettings) -> Tensor | None:
    """Return whether each answer is flipped [games, turns], or None if the rules have no noise."""
    if not rules.oracle_noise:
        return None
    turns = torch.arange(rules.max_questions, device=seeds.device)
    hashes = mix(seeds[:, None], turns)  # [games, turns], uniform over the hash's range
    return hashes < round(rules.oracle_noise * _HASH_RANGE)


def flip_answers(answers: Tensor, flips: Tensor) -> Tensor:
    """Return the answer tokens, with Yes and No swapped where `flips` is true. N/A and padding are kept."""
    is_yes_or_no = (answers == YES) | (answers == NO)
    opposite = YES + NO - answers
    return torch.where(flips & is_yes_or_no, opposite, answers)


def mix(seeds: Tensor, salt: int | Tensor) -> Tensor:
    """Return a hash of each seed together with `salt`, spread evenly from 0 to 2**32 - 1."""
    return _hash(_hash(seeds) + salt)


def _hash(values: Tensor) -> Tensor:
    """Hash 64-bit integers to 32 bits: repeatedly fold the high bits into the low ones, and multiply."""
    values = ((values ^ (values >> 32)) + _OFFSET) % _HASH_RANGE
    for _ in range(_ROUNDS):
        values = ((values ^ (values >> 16)) * _MULTIPLIER) % _HASH_RANGE
    return values ^ (values >> 16)
