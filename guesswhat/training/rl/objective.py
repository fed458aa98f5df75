"""QGen's loss for any entry of `methods`: the paper's, with whatever the entry changes or adds."""

import copy

import torch
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.plugins import accepted, import_plugin
from guesswhat.config.settings import MethodSettings
from guesswhat.data.games.vocabulary import PAD
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.players import Players
from guesswhat.selfplay.replay import rescore
from guesswhat.selfplay.rollout import LogProbs, Rollout
from guesswhat.tempering import Schedule, importance_weight, policy_loss, tempered_log_probs
from guesswhat.training.rl.losses import Words, aligned, entropy_bonus, kl_penalty


class Objective:
    """Make it before training, because `kl` holds QGen to the weights that it has then."""

    def __init__(self, method: MethodSettings, players: Players, schedule: Schedule) -> None:
        self.method, self.schedule = method, schedule
        self.needs_logits = any((method.importance_weight, method.tempered_gradient, method.kl, method.loss))
        if method.kl:
            self.pretrained = players._replace(qgen=copy.deepcopy(players.qgen))
        if method.loss:
            self.plugin = import_plugin(method.loss)

    def __call__(
        self, batch: Batch, rollout: Rollout, log_probs: LogProbs, advantages: Tensor, taus: Tensor | None
    ) -> Tensor:
        """`taus` holds each word's temperature, if the loss `needs_logits`."""
        if taus is None:
            loss = policy_loss(log_probs.words, advantages)
        else:
            loss = self._of_words(Words.of(rollout, log_probs, taus, advantages))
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
        arguments = accepted(self.plugin, self.method.arguments | {"progress": self.schedule.progress})
        loss = self.plugin(words.without_padding(), **arguments)
        if not isinstance(loss, Tensor) or loss.dim() or not loss.requires_grad:
            raise GuessWhatError(f"{self.method.loss} must return a tensor of shape [] that has a gradient")
        return loss
