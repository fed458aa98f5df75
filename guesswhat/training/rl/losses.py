"""The usual rivals of tempering: other baselines, an entropy bonus and a KL penalty. None is from the paper.

The paper's loss, and the two corrections of its bias, are in tempering.py.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from guesswhat.data.games.vocabulary import PAD
from guesswhat.selfplay.rollout import Logits, LogProbs, Rollout


def leave_one_out(rewards: Tensor) -> Tensor:
    """RLOO's advantages [games, plays]: each reward less the mean of the same game's other plays."""
    return rewards - (rewards.sum(1, keepdim=True) - rewards) / (rewards.shape[1] - 1)


def group_relative(rewards: Tensor) -> Tensor:
    """GRPO's advantages [games, plays]: each reward less its game's mean, over their standard deviation."""
    return (rewards - rewards.mean(1, keepdim=True)) / rewards.std(1, keepdim=True).clamp_min(1e-6)


def entropy_bonus(entropies: Tensor, weight: float) -> Tensor:
    """The loss that rewards entropy. Like the paper's, it is a sum over games and words."""
    return -weight * entropies.sum()


def kl_penalty(logits: Tensor, pretrained: Tensor, drawn: Tensor, weight: float) -> Tensor:
    """The sum, over the rows that are `drawn`, of KL(policy || pretrained policy) over the vocabulary."""
    log_p = logits.log_softmax(1)
    return weight * (log_p.exp() * (log_p - pretrained.log_softmax(1))).sum(1).where(drawn, 0).sum()


def aligned(theirs: Logits, ours: Logits, size: int) -> Tensor:
    """Return their logits in the order of our rows. `size` is the number of places."""
    rows = torch.arange(len(theirs.places), device=theirs.places.device)
    return theirs.values[rows.new_zeros(size).index_copy(0, theirs.places, rows)[ours.places]]


class Words(NamedTuple):
    """What a loss is given: a row for each word that QGen drew in one step.

    `logits`, `log_probs` and `entropies` have gradients. The paper's loss is -sum(advantages * log_probs).
    """

    logits: Tensor  # [words, vocabulary], untempered
    actions: Tensor  # the word that was drawn
    log_probs: Tensor  # log p of it; corrected, if the entry has `importance_weight` or `tempered_gradient`
    entropies: Tensor  # of the untempered distribution
    taus: Tensor  # the temperature that it was drawn at
    plays: Tensor  # which of the step's dialogues it belongs to; those of one game are neighbours
    turns: Tensor  # which question of that dialogue, from 0
    rewards: Tensor  # of its dialogue: 1 for a win
    advantages: Tensor  # of its dialogue, by the entry's `baseline`

    @classmethod
    def of(cls, rollout: Rollout, scores: LogProbs, taus: Tensor, advantages: Tensor) -> Self:
        """In fixed shapes there are rows for padding too. Their action, and log-probability, is 0."""
        assert scores.logits
        (logits, places), (_, turns, length) = scores.logits, rollout.words.shape
        actions, log_probs, entropies, taus = (
            each.flatten()[places] for each in (rollout.words, scores.words, scores.entropies, taus)
        )
        plays, taus = places // (turns * length), taus.where(actions != PAD, 1)
        outcomes = rollout.won.float()[plays], advantages[plays]
        return cls(logits, actions, log_probs, entropies, taus, plays, places // length % turns, *outcomes)

    def without_padding(self) -> Self:
        return type(self)(*(column[self.actions != PAD] for column in self))
