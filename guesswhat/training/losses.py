"""What an entry of `methods` can change in the paper's loss, or add to it. None of it is from the paper.

The paper's loss, and the two corrections of its bias, are in tempering.py.
"""

import copy
from typing import NamedTuple, Self

import torch
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.plugins import accepted, bound
from guesswhat.config.settings import MethodSettings
from guesswhat.data.tensors import append_answers
from guesswhat.data.vocabulary import PAD
from guesswhat.game.batch import Batch
from guesswhat.game.players import Players
from guesswhat.game.replay import rescore
from guesswhat.game.rollout import Logits, LogProbs, Rollout
from guesswhat.models.guesser import BeliefGuesser
from guesswhat.tempering import Schedule, importance_weight, policy_loss, tempered_log_probs


def leave_one_out(rewards: Tensor) -> Tensor:
    """RLOO's advantages [games, plays, ...]: each reward less the mean of the same game's other plays."""
    return rewards - (rewards.sum(1, keepdim=True) - rewards) / (rewards.shape[1] - 1)


def group_relative(rewards: Tensor) -> Tensor:
    """GRPO's advantages [games, plays, ...]: each reward less its game's mean, over their deviation."""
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
    rewards: Tensor  # its return: the reward from its turn on. The paper's is 1 for a win
    advantages: Tensor  # its return, held against the entry's `baseline`

    @classmethod
    def of(
        cls, rollout: Rollout, scores: LogProbs, taus: Tensor, returns: Tensor, advantages: Tensor
    ) -> Self:
        """In fixed shapes there are rows for padding too. Their action, and log-probability, is 0."""
        assert scores.logits
        (logits, places), (_, turns, length) = scores.logits, rollout.words.shape
        actions, log_probs, entropies, taus = (
            each.flatten()[places] for each in (rollout.words, scores.words, scores.entropies, taus)
        )
        plays, taus = places // (turns * length), taus.where(actions != PAD, 1)
        turn = places // length % turns
        outcomes = (each.expand(-1, turns)[plays, turn] for each in (returns, advantages))
        return cls(logits, actions, log_probs, entropies, taus, plays, turn, *outcomes)

    def without_padding(self) -> Self:
        """Return the rows of the words that were drawn. They are copies, which a plug-in may change."""
        return type(self)(*(column[self.actions != PAD] for column in self))


class Objective:
    """QGen's loss. Make it before training, because `kl` holds QGen to the weights that it has then."""

    def __init__(self, method: MethodSettings, players: Players, schedule: Schedule) -> None:
        self.method, self.schedule = method, schedule
        self.needs_logits = any((method.importance_weight, method.tempered_gradient, method.kl, method.loss))
        if method.kl:
            self.pretrained = players._replace(qgen=copy.deepcopy(players.qgen))
        if method.loss:
            self.plugin = bound(method.loss, method.arguments)

    def __call__(
        self,
        batch: Batch,
        rollout: Rollout,
        log_probs: LogProbs,
        returns: Tensor,
        advantages: Tensor,
        taus: Tensor | None,
    ) -> Tensor:
        """`returns` and `advantages` are [games, turns or 1]. `taus` is given if the loss `needs_logits`."""
        if taus is None:
            loss = policy_loss(log_probs.words, advantages)
        else:
            loss = self._of_words(Words.of(rollout, log_probs, taus, returns, advantages))
        if self.method.entropy_bonus:
            loss = loss + entropy_bonus(log_probs.entropies, self.method.entropy_bonus)
        if self.method.kl:
            with torch.no_grad():
                ours, theirs = log_probs.logits, rescore(self.pretrained, batch, rollout, True).logits
            assert ours
            assert theirs
            pretrained, drawn = aligned(theirs, ours, rollout.words.numel()), rollout.words.flatten() != PAD
            loss = loss + kl_penalty(ours.values, pretrained, drawn[ours.places], self.method.kl)
        return loss

    def _of_words(self, words: Words) -> Tensor:
        drawn = words.logits, words.actions, words.taus
        if self.method.importance_weight:
            words = words._replace(log_probs=importance_weight(*drawn) * words.log_probs)
        if self.method.tempered_gradient:
            words = words._replace(log_probs=tempered_log_probs(*drawn) * (words.actions != PAD))
        if not self.method.loss:
            return policy_loss(words.log_probs, words.advantages)
        progress = accepted(self.plugin, {"progress": self.schedule.progress})
        loss = self.plugin(words.without_padding(), **progress)
        if not isinstance(loss, Tensor) or loss.dim() or not loss.requires_grad:
            raise GuessWhatError(f"{self.method.loss} must return a tensor of shape [] that has a gradient")
        return loss


def belief_loss(guesser: BeliefGuesser, batch: Batch, rollout: Rollout) -> Tensor:
    """After each turn the belief should favour the target, and each answer should be likely for it."""
    asked = rollout.answers != PAD
    beliefs = guesser.beliefs(append_answers(rollout.questions, rollout.answers), batch.objects)
    games = torch.arange(len(beliefs), device=beliefs.device)
    target_log_probs = beliefs.log_softmax(2)[games, 1:, batch.targets]  # [games, turns]
    answer_log_probs = beliefs[games, -1, batch.targets]  # [games]
    return -((target_log_probs * asked).sum() + answer_log_probs.sum()) / asked.shape[1]
