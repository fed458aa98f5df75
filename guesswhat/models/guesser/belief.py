"""A Guesser that keeps a belief over the objects and updates it at each answer (Pang and Wang 2020)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from guesswhat.config.settings import GuesserSettings
from guesswhat.data.games.records import ANSWERS
from guesswhat.data.games.tensors import Objects
from guesswhat.data.games.vocabulary import PAD, STOP, YES
from guesswhat.models.common.base import Sizes
from guesswhat.models.guesser.base import Guesser


class BeliefGuesser(Guesser):
    """The update is Bayes' rule, with a learned probability of each answer for each question and object."""

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size = settings.hidden_size
        self.from_question = nn.Linear(size, size)
        self.answer = nn.Sequential(nn.ReLU(), nn.Linear(size, len(ANSWERS)))

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        return self.beliefs(facts, objects)[:, -1]

    def beliefs(self, facts: Tensor, objects: Objects) -> Tensor:
        """Return, after no fact, one fact and so on, the log-likelihood of the answers for each object."""
        is_answer = (facts != PAD) & (facts < STOP)
        answers, questions = (facts * is_answer).sum(2), facts * ~is_answer
        encoded = self.encode_words(questions.flatten(0, 1))
        encoded = self.from_question(self.dropout(encoded)).unflatten(0, facts.shape[:2])
        log_probs = self.answer(encoded[:, :, None] + self.encode_objects(objects)[:, None]).log_softmax(3)
        given = (answers - YES).clamp_min(0)[..., None, None].expand(*log_probs.shape[:3], 1)
        # A fact that came before is no new evidence.
        is_new = (answers != PAD) & ~(facts[:, :, None] == facts[:, None]).all(3).tril(-1).any(2)
        evidence = log_probs.gather(3, given)[..., 0] * is_new[..., None]  # [games, turns, objects]
        return pad(evidence.cumsum(1), (0, 0, 1, 0)).masked_fill(~objects.present[:, None], -torch.inf)
