"""The losses of an RL step, which a `Learner` (policy_gradient.py) computes from a batch of dialogues.

QGen is the model that asks the questions, and the Guesser the model that then picks an object. *Tempering*
means that QGen's words are drawn at a temperature (tau), while the gradient is that of their untempered
log-probabilities.

For REINFORCE and the three tempered methods of the paper (Zhao & Tresp 2018), `QGenLoss` is just
`policy_loss` of tempering.py. All else here is optional, and is not from the paper. A method (an entry under
`methods` in params.yaml) switches it on with these keys:

    importance_weight, tempered_gradient   correct the bias that tempering gives the gradient
    entropy_bonus, kl                      add a term to QGen's loss
    loss                                   replaces the paper's loss with a *plug-in*: a user's function
                                           that takes `Words`
    guesser: belief                        trains the Guesser with `belief_loss`
"""

import copy
from typing import NamedTuple, Self

import torch
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.plugins import accepted_arguments, bind_arguments
from guesswhat.config.settings import MethodSettings
from guesswhat.data.tensors import append_answers
from guesswhat.data.vocabulary import PAD
from guesswhat.game.batch import Batch
from guesswhat.game.players import Players
from guesswhat.game.replay import rescore
from guesswhat.game.rollout import Logits, Rollout, WordScores
from guesswhat.models.guesser import BeliefGuesser
from guesswhat.tempering import Schedule, importance_weight, policy_loss, tempered_log_probs


class Played(NamedTuple):
    """A batch of dialogues, as `Learner.play` returns it. Nothing here has a gradient.

    A game that is played several times has neighbouring rows, in `batch` too.
    """

    batch: Batch  # the image `features`, the `objects` and the `targets`
    rollout: Rollout  # the `words`, `questions`, `answers` and `guesses`, and whether each game was `won`
    log_probs: Tensor  # [dialogues, turns, words]: of each word, when it was drawn; 0 on padding
    states: Tensor  # [dialogues, turns, hidden]: the h of QGen's encoder before each turn
    # [dialogues, turns]: the reward from each turn on. With the paper's reward, all turns have the same
    # return, and there is only one column.
    returns: Tensor
    taus: Tensor | None  # shaped like `log_probs`: each word's temperature; None unless logits are kept

    @property
    def is_word(self) -> Tensor:
        """Where QGen drew a word, as [dialogues, turns, words]. The rest is padding."""
        return self.rollout.words != PAD

    @property
    def is_turn(self) -> Tensor:
        """Where QGen took a turn, to ask or to stop, as [dialogues, turns]."""
        return self.is_word[:, :, 0]


class Words(NamedTuple):
    """What a loss is given: a row for each word that QGen drew in one step.

    `logits`, `log_probs` and `entropies` have gradients. The paper's loss is -sum(advantages * log_probs).
    """

    logits: Tensor  # [words, vocabulary], untempered. All the other fields are [words]
    actions: Tensor  # the word that was drawn
    log_probs: Tensor  # its log-probability; corrected under `importance_weight` or `tempered_gradient`
    entropies: Tensor  # of the untempered distribution
    taus: Tensor  # the temperature that the word was drawn at
    # The index of the word's dialogue. A step may play a game several times, in neighbouring dialogues.
    plays: Tensor
    turns: Tensor  # which question of that dialogue, from 0
    rewards: Tensor  # the word's return: the reward from its turn on. The paper's is 1 for a win
    advantages: Tensor  # the return less the method's `baseline`

    @classmethod
    def of(cls, played: Played, scores: WordScores, advantages: Tensor) -> Self:
        """Pick out, for each row of QGen's logits, that word's values from the step's padded tensors.

        On a GPU, shapes are kept fixed so that the step can be replayed as a CUDA graph. Some rows are then
        padding, with an action and a log-probability of 0, and a temperature of 1.
        """
        assert scores.logits is not None
        assert played.taus is not None
        rollout = played.rollout
        _, turns, words_per_turn = rollout.words.shape
        # A row's *place* is its word's index in `rollout.words.flatten()`. It tells the dialogue and the
        # turn.
        places = scores.logits.places
        dialogue = places // (turns * words_per_turn)
        turn = (places // words_per_turn) % turns
        actions = rollout.words.flatten()[places]
        return cls(
            logits=scores.logits.values,
            actions=actions,
            log_probs=scores.log_probs.flatten()[places],
            entropies=scores.entropies.flatten()[places],
            taus=played.taus.flatten()[places].where(actions != PAD, 1),
            plays=dialogue,
            turns=turn,
            # The paper's reward is the same for all turns, and has a single column, which `expand` repeats.
            rewards=played.returns.expand(-1, turns)[dialogue, turn],
            advantages=advantages.expand(-1, turns)[dialogue, turn],
        )

    def without_padding(self) -> "Words":
        """Return the rows of the words that were drawn. They are copies, which a plug-in may change."""
        is_word = self.actions != PAD
        return Words._make(field[is_word] for field in self)


class QGenLoss:
    """QGen's loss under one method, as a sum over dialogues and words.

    Create it before training starts: with `kl`, it copies QGen's present weights as the reference policy.
    """

    def __init__(self, method: MethodSettings, players: Players, schedule: Schedule) -> None:
        self.method = method
        self.schedule = schedule
        # Keeping QGen's logits costs memory, so the rollout does it only for a loss that needs them.
        self.needs_logits = any((method.importance_weight, method.tempered_gradient, method.kl, method.loss))
        if method.kl:
            self.pretrained = players._replace(qgen=copy.deepcopy(players.qgen))
            # The pretrained QGen's logits for the latest dialogues, which a learner may pass over again.
            self._reference: tuple[Played, Logits] | None = None
        if method.loss:
            self.plugin = bind_arguments(method.loss, method.arguments_for(method.loss))

    def __call__(self, played: Played, scores: WordScores, advantages: Tensor) -> Tensor:
        """Return the loss of one batch of dialogues. `advantages` are [dialogues, turns or 1]."""
        if self.needs_logits:
            loss = self._loss_of_words(Words.of(played, scores, advantages))
        else:
            loss = policy_loss(scores.log_probs, advantages)  # the paper's loss
        return self.with_penalties(loss, played, scores)

    def with_penalties(self, loss: Tensor, played: Played, scores: WordScores) -> Tensor:
        """Return `loss` with the method's terms for `entropy_bonus` and `kl` added, if it has any."""
        if self.method.entropy_bonus:
            loss = loss + entropy_bonus(scores.entropies, self.method.entropy_bonus)
        if self.method.kl:
            assert scores.logits is not None
            loss = loss + self._kl_term(played, scores.logits)
        return loss

    def _loss_of_words(self, words: Words) -> Tensor:
        """Correct for tempering's bias if the method asks, and return the paper's loss or the plug-in's."""
        # The other correction, `tempered_gradient`, is in the log-probabilities already; see `tempered`.
        if self.method.importance_weight:
            # The weights, p / q, carry no gradient. On padding they multiply a log-probability of 0.
            weights = importance_weight(words.logits, words.actions, words.taus)
            words = words._replace(log_probs=weights * words.log_probs)
        if not self.method.loss:
            return policy_loss(words.log_probs, words.advantages)

        # `progress` runs from 0 to 1 during training. The plug-in is given it only if its signature takes it.
        optional_arguments = accepted_arguments(self.plugin, {"progress": self.schedule.progress})
        loss = self.plugin(words.without_padding(), **optional_arguments)
        if not isinstance(loss, Tensor) or loss.dim() != 0 or not loss.requires_grad:
            raise GuessWhatError(f"{self.method.loss} must return a tensor of shape [] that has a gradient")
        return loss

    def _kl_term(self, played: Played, logits: Logits) -> Tensor:
        """Return the KL penalty between QGen and its pretrained copy, on these dialogues."""
        rollout = played.rollout
        if self._reference is None or self._reference[0] is not played:
            with torch.no_grad():
                reference = rescore(self.pretrained, played.batch, rollout, keep_logits=True)
            assert reference.logits
            self._reference = (played, reference.logits)
        _, pretrained = self._reference

        # The two sets of logits can come from different engines, which list the words in different orders.
        # Both give each row's place in `rollout.words.flatten()`, so the rows are matched by their places.
        rows = torch.arange(len(pretrained.places), device=pretrained.places.device)
        row_at_place = rows.new_zeros(rollout.words.numel())
        row_at_place.index_copy_(0, pretrained.places, rows)
        pretrained_logits = pretrained.values[row_at_place[logits.places]]

        is_word = rollout.words.flatten()[logits.places] != PAD
        return kl_penalty(logits.values, pretrained_logits, is_word, self.method.kl)


def tempered(scores: WordScores, words: Tensor, taus: Tensor) -> WordScores:
    """Return the scores with each word's log-probability at its temperature, for `tempered_gradient`.

    `words` and `taus` are [dialogues, turns, words].
    """
    assert scores.logits is not None
    places = scores.logits.places
    actions = words.flatten()[places]
    is_word = actions != PAD
    row_taus = taus.flatten()[places].where(is_word, 1)
    log_probs = tempered_log_probs(scores.logits.values, actions, row_taus) * is_word
    flat = log_probs.new_zeros(words.numel()).index_copy(0, places, log_probs)
    return scores._replace(log_probs=flat.view(words.shape))


def entropy_bonus(entropies: Tensor, weight: float) -> Tensor:
    """Return the loss that rewards entropy. Like the paper's loss, it is a sum over dialogues and words."""
    return -weight * entropies.sum()


def kl_penalty(logits: Tensor, pretrained_logits: Tensor, is_word: Tensor, weight: float) -> Tensor:
    """Return `weight` times KL(policy || pretrained policy), summed over the rows that are not padding.

    Both sets of logits are [rows, vocabulary], and `is_word` is [rows].
    """
    log_p = logits.log_softmax(1)
    divergences = (log_p.exp() * (log_p - pretrained_logits.log_softmax(1))).sum(1)
    return weight * divergences.where(is_word, 0).sum()


def belief_loss(guesser: BeliefGuesser, batch: Batch, rollout: Rollout) -> Tensor:
    """Return the loss of a Guesser that updates a belief over the objects by Bayes' rule.

    The loss is supervised, and has two terms. After each turn the belief should favour the true target, and
    the Guesser's model of the answers should find them likely for that target. The sum is divided by the
    number of turns that a dialogue may have, so it is a loss per turn.
    """
    asked = rollout.answers != PAD  # [dialogues, turns]
    facts = append_answers(rollout.questions, rollout.answers)
    # For each object, the log-likelihood of the answers so far. Turn 0 comes before the first question.
    log_likelihoods = guesser.beliefs(facts, batch.objects)  # [dialogues, turns + 1, objects]
    log_posteriors = log_likelihoods.log_softmax(2)
    # Indexing with `rows` and `batch.targets` together picks each dialogue's own target.
    rows = torch.arange(len(log_likelihoods), device=log_likelihoods.device)
    target_log_probs = log_posteriors[rows, 1:, batch.targets]  # [dialogues, turns]
    answer_log_probs = log_likelihoods[rows, -1, batch.targets]  # [dialogues]: of all the answers
    max_turns = asked.shape[1]
    return -((target_log_probs * asked).sum() + answer_log_probs.sum()) / max_turns
