"""The frozen Oracle, with a cache of encoded questions: trained agents ask the same few again and again."""

import torch
from torch import Tensor

from guesswhat.data.games.vocabulary import YES
from guesswhat.models.oracle import Oracle
from guesswhat.selfplay.batch import Batch

SLOTS = 8191  # a prime


class CachedOracle:
    """With `fixed`, nothing is cached, so that the work does not depend on the questions."""

    def __init__(self, oracle: Oracle, max_words: int, fixed: bool) -> None:
        self.oracle, self.fixed = oracle, fixed
        like = oracle.from_question.weight
        # A question has one slot, by its hash, and evicts the one before it. The words are kept and
        # compared, so a collision costs time and never an answer.
        self.mix = torch.tensor([pow(4903, n + 1, SLOTS) for n in range(max_words)], device=like.device)
        self.questions = self.mix.new_full((SLOTS, max_words), -1)
        self.encoded = like.new_empty(SLOTS, len(like))

    def clear(self) -> None:
        self.questions.fill_(-1)

    def begin(self, batch: Batch) -> None:
        target = torch.arange(len(batch.targets), device=batch.targets.device), batch.targets
        self.targets = self.oracle.encode_target(
            batch.objects.boxes[target], batch.objects.categories[target]
        )

    def answer(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        """Return the answers' tokens, for one question from each of `games`."""
        encoded = self.oracle.encode_question(questions) if self.fixed else self._look_up(questions)
        return YES + self.oracle.answer(encoded, self.targets.index_select(0, games)).argmax(1)

    def _look_up(self, questions: Tensor) -> Tensor:
        slots = (questions * self.mix).sum(1) % SLOTS
        encoded = self.encoded.index_select(0, slots)
        new = (self.questions[slots] != questions).any(1).nonzero()[:, 0]
        if len(new):
            encoded[new], slots = self.oracle.encode_question(questions[new]), slots[new]
            # Of the questions that want the same slot, the last gets it.
            kept = new.new_zeros(SLOTS).scatter_reduce_(0, slots, new, "amax")[slots]
            self.questions[slots], self.encoded[slots] = questions[kept], encoded[kept]
        return encoded
