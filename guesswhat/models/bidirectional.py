"""Synchronous bidirectional decoding (Su 2019): two decoders that step together and attend to each other."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from guesswhat.config.settings import QGenSettings
from guesswhat.data.vocabulary import MARK, PAD
from guesswhat.device import send
from guesswhat.models.base import Sizes
from guesswhat.models.beam_search import Search, search
from guesswhat.models.qgen import Draft, Draw, masked_bias
from guesswhat.models.reader import State
from guesswhat.models.seq2seq import Seq2SeqQGen

_LONGEST = 12  # words of the model's own predictions. A constant: the true question's length would leak


class _Draft(NamedTuple):
    """In a rollout, one direction's question is asked, and the other direction only helps to write it."""

    states: Tensor  # [rows, steps, hidden]: h of the asking direction, at each step so far
    c: Tensor
    helper_states: Tensor
    helper_c: Tensor
    known: Tensor  # [rows, steps]: the steps that the helper took before it ended its own question


class BidirectionalQGen(Seq2SeqQGen):
    """Direction 0 writes from left to right, and direction 1 from right to left, from the same state."""

    def __init__(self, settings: QGenSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size = settings.hidden_size
        self.back_decoder, self.back_output = self.new_lstm(), nn.Linear(2 * size, sizes.words)
        self.queries = nn.ModuleList(nn.Linear(size, size, bias=False) for _ in range(2))

    def decoder_of(self, direction: int) -> nn.LSTM:
        return (self.decoder, self.back_decoder)[direction]

    def attend(self, h: Tensor, others: Tensor, known: Tensor, direction: int) -> Tensor:
        match = self.queries[direction](h) @ others.mT / h.shape[-1] ** 0.5
        return torch.cat([h, match.masked_fill(~known, -torch.inf).softmax(-1) @ others], -1)

    def logits(self, h: Tensor, direction: int = 0) -> Tensor:
        output = (self.output, self.back_output)[direction]
        return linear(self.dropout(h), output.weight, masked_bias(output))

    def begin_question(self, memory: State, features: Tensor, direction: int) -> Draft:
        h, c = self.first_state(memory, features, direction)
        helper_h, helper_c = self.first_state(memory, features, 1 - direction)
        return _Draft(h[:, None], c, helper_h[:, None], helper_c, h.new_ones(len(h), 1, dtype=torch.bool))

    def next_logits(self, draft: Draft, direction: int) -> Tensor:
        states, _, helper_states, _, known = draft
        joined = self.attend(states[:, -1:], helper_states, known[:, None], direction)
        return self.logits(joined[:, 0], direction)

    def add_word(self, draft: Draft, word: Tensor, features: Tensor, direction: int, draw: Draw) -> Draft:
        """The helper draws its own word for this step, unless it has ended. Then both directions move on."""
        (states, c, helper_states, helper_c, known), helper = draft, 1 - direction
        joined = self.attend(helper_states[:, -1:], states, torch.ones_like(known)[:, None], helper)
        writing, helper_word = known[:, -1], torch.full_like(word, PAD)
        helper_word[writing] = draw(self.logits(joined[writing, 0], helper), writing)
        h, c = self.next_state((states[:, -1], c), word, features, direction)
        helper_h, helper_c = self.next_state((helper_states[:, -1], helper_c), helper_word, features, helper)
        return _Draft(
            torch.cat([states, h[:, None]], 1),
            c,
            torch.cat([helper_states, helper_h[:, None]], 1),
            helper_c,
            torch.cat([known, helper_word[:, None] > MARK], 1),
        )

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return direction 0's words, then direction 1's. They are as many, so the loss is the mean of two.

        Past the middle of a question, the other direction has already read the word to be predicted.
        """
        memory, features, targets = self.examples(questions, answers, features)
        return self.score(self.start(*memory, features), self._both_orders(targets))

    def without_leak(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The second pass: each direction reads the true words, and attends to the other's own prediction."""
        memory, features, targets = self.examples(questions, answers, features)
        was_training = self.training
        predicted, _ = search(self.eval(), memory, features, Search(max_words=_LONGEST))
        self.train(was_training)
        return self.score(self.start(*memory, features), self._both_orders(targets), [*predicted.unbind(1)])

    def _both_orders(self, targets: Tensor) -> list[Tensor]:
        return [send(self.reorder(targets, direction), self.output.weight.device) for direction in (0, 1)]

    def score(
        self, start: State, words: list[Tensor], partners: list[Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Predict each direction's `words`. It attends to the other's `partners`, or else to its `words`."""

        def states(both: list[Tensor]) -> list[Tensor]:
            forced = (self.teacher_force(start, own, direction) for direction, own in enumerate(both))
            return [h.index_select(0, index.flatten()).unflatten(0, index.shape) for h, index in forced]

        own = states(words)
        others, logits = states(partners) if partners else own, []
        for direction in (0, 1):
            written = ((partners or words)[1 - direction] != PAD)[:, None]
            known = written.expand(-1, words[direction].shape[1], -1).tril()  # step n reads steps 1 to n
            joined = self.attend(own[direction], others[1 - direction], known, direction)
            logits.append(self.logits(joined[words[direction] != PAD], direction))
        return torch.cat(logits), torch.cat([each[each != PAD] for each in words])
