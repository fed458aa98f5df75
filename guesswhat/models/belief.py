"""A Guesser that keeps a belief over the objects and updates it at each answer (Pang and Wang 2020)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from guesswhat.data.games import Objects
from guesswhat.data.records import ANSWERS
from guesswhat.data.vocabulary import PAD, STOP, YES
from guesswhat.models.base import Sizes
from guesswhat.models.guesser import Picker
from guesswhat.models.reading import read_last
from guesswhat.settings import GuesserSettings


class BeliefGuesser(Picker):
    """The update is Bayes' rule, with a learned chance of each answer for each question and object."""

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size = settings.hidden_size
        self.from_question = nn.Linear(size, size)
        self.answer = nn.Sequential(nn.ReLU(), nn.Linear(size, len(ANSWERS)))

    def forward(self, facts: Tensor, objects: Objects, fixed: bool = False) -> Tensor:
        return self.beliefs(facts, objects, fixed)[:, -1]

    def beliefs(self, facts: Tensor, objects: Objects, fixed: bool = False) -> Tensor:
        """Return, after no fact, one fact and so on, the log-likelihood of the answers for each object."""
        is_answer = (facts != PAD) & (facts < STOP)
        answers, questions = (facts * is_answer).sum(2), facts * ~is_answer
        heard = read_last(self.embedding, self.lstm, questions.flatten(0, 1), fixed)
        heard = self.from_question(self.dropout(heard)).unflatten(0, facts.shape[:2])
        chances = self.answer(heard[:, :, None] + self.candidates(objects)[:, None]).log_softmax(3)
        given = (answers - YES).clamp_min(0)[..., None, None].expand(*chances.shape[:3], 1)
        # A fact that was told before is no new evidence.
        is_new = (answers != PAD) & ~(facts[:, :, None] == facts[:, None]).all(3).tril(-1).any(2)
        evidence = chances.gather(3, given)[..., 0] * is_new[..., None]  # [games, turns, objects]
        return pad(evidence.cumsum(1), (0, 0, 1, 0)).masked_fill(~objects.present[:, None], -torch.inf)
