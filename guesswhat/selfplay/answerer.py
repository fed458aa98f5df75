"""The frozen Oracle at play. It remembers the questions it has heard: trained agents ask few."""

import torch
from torch import Tensor

from guesswhat.data.vocabulary import YES
from guesswhat.models.oracle import Oracle
from guesswhat.selfplay.batch import Batch

SLOTS = 8191  # a prime


class Answerer:
    """With `fixed`, nothing is remembered, so that the work does not depend on the questions."""

    def __init__(self, oracle: Oracle, max_words: int, fixed: bool) -> None:
        self.oracle, self.fixed = oracle, fixed
        like = oracle.from_question.weight
        # A question has one slot, by its hash, and evicts the one before it. The words are kept and
        # compared, so a collision costs time and never an answer.
        self.mix = torch.tensor([pow(4903, n + 1, SLOTS) for n in range(max_words)], device=like.device)
        self.questions = self.mix.new_full((SLOTS, max_words), -1)
        self.heard = like.new_empty(SLOTS, len(like))

    def forget(self) -> None:
        self.questions.fill_(-1)

    def begin(self, batch: Batch) -> None:
        target = torch.arange(len(batch.targets), device=batch.targets.device), batch.targets
        self.seen = self.oracle.see(batch.objects.boxes[target], batch.objects.categories[target])

    def answer(self, questions: Tensor, games: Tensor) -> Tensor:
        """Return the answers' tokens, for one question from each of `games`."""
        heard = self.oracle.hear(questions, fixed=True) if self.fixed else self._recall(questions)
        return YES + self.oracle.answer(heard, self.seen.index_select(0, games)).argmax(1)

    def _recall(self, questions: Tensor) -> Tensor:
        slots = (questions * self.mix).sum(1) % SLOTS
        heard = self.heard.index_select(0, slots)
        new = (self.questions[slots] != questions).any(1).nonzero()[:, 0]
        if len(new):
            heard[new], slots = self.oracle.hear(questions[new]), slots[new]
            # Of the questions that want the same slot, the last gets it.
            kept = new.new_zeros(SLOTS).scatter_reduce_(0, slots, new, "amax")[slots]
            self.questions[slots], self.heard[slots] = questions[kept], heard[kept]
        return heard
