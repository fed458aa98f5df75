"""The frozen Oracle, with a cache of encoded questions: trained agents ask the same few again and again."""

import torch
from torch import Tensor

from guesswhat.data.games.tensors import Objects
from guesswhat.models.oracle import Oracle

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

    @torch.no_grad()
    def begin(self, objects: Objects, targets: Tensor) -> None:
        target = torch.arange(len(targets), device=targets.device), targets
        self.targets = self.oracle.encode_target(objects.boxes[target], objects.categories[target])

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        encoded = self.oracle.encode_question(questions) if self.fixed else self._look_up(questions)
        return self.oracle.answer(encoded, self.targets.index_select(0, games))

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
