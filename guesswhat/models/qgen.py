"""What every kind of QGen offers: teacher forcing, and the steps that rollouts and beam search take."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from guesswhat.config.settings import QGenSettings
from guesswhat.data.tensors import trim
from guesswhat.data.vocabulary import MARK, PAD, START, STOP
from guesswhat.models.base import Model
from guesswhat.models.reader import State, keep_on_padding

NEVER = -1e9  # the logit of a word that is ruled out; finite, so that 0 * log p stays 0

Draft = tuple[Tensor, ...]  # all that QGen keeps of the questions that it is writing; a row for each
Draw = Callable[[Tensor, Tensor], Tensor]  # given logits, and the rows that they are for, returns words


def masked_bias(output: nn.Linear) -> Tensor:
    """Return an output layer's bias, with padding, `<start>` and the answers ruled out."""
    return pad(output.bias[STOP:], (STOP, 0), value=NEVER)


def flip(questions: Tensor) -> Tensor:
    """Reverse the words of each question [..., words]. Its end token and padding stay where they are."""
    length = (questions > MARK).sum(-1, keepdim=True)
    place = torch.arange(questions.shape[-1], device=questions.device)
    return questions.gather(-1, torch.where(place < length, length - 1 - place, place))


class QGen(Model):
    """It writes in one direction, or in two at once. A `direction` argument counts them from 0.

    A new kind defines `forward`, `encode_token`, `first_state` and `next_state`.
    """

    role, Settings = "qgen", QGenSettings
    settings: QGenSettings
    output: nn.Linear

    @property
    def right_to_left(self) -> tuple[bool, ...]:
        """For each direction, whether it writes from right to left."""
        kinds = {"left-to-right": (False,), "right-to-left": (True,), "bidirectional": (False, True)}
        return kinds[self.settings.decoder]

    @property
    def directions(self) -> int:
        return len(self.right_to_left)

    def reorder(self, questions: Tensor, direction: int = 0) -> Tensor:
        """Turn reading order into this direction's order of writing, or back."""
        return flip(questions) if self.right_to_left[direction] else questions

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Teacher forcing: return the logits [words, vocabulary] and the words that they should predict.

        `questions` is [games, turns, words] and `answers` [games, turns]. Each question is predicted from
        the facts before it, and `<stop>` from all of them. The two may be on the CPU, wherever the model is.
        """
        raise NotImplementedError

    def without_leak(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the same, with no word predicted from itself or from one that is written after it."""
        return self(questions, answers, features)

    # The encoder. Its state is QGen's memory of the dialogue.

    @property
    def first_token(self) -> int:
        """What the encoder reads before the facts. The authors' code reads nothing, and so starts at zero."""
        return PAD if self.is_released else START

    def first_memory(self, features: Tensor) -> State:
        zeros = features.new_zeros(len(features), self.settings.hidden_size)
        first = torch.full((len(zeros), 1), self.first_token, device=zeros.device)
        return self.encode((zeros, zeros), first, features)

    def encode(self, memory: State, facts: Tensor, features: Tensor) -> State:
        """Return the memory after one more question and answer [games, tokens] in each game."""
        for token in trim(facts).T:
            memory = keep_on_padding(token, self.encode_token(memory, token, features), memory)
        return memory

    def encode_token(self, memory: State, token: Tensor, features: Tensor) -> State:
        raise NotImplementedError

    # The decoder of one direction.

    def first_state(self, memory: State, features: Tensor, direction: int = 0) -> State:
        """Return the state that predicts the first word of the next question."""
        raise NotImplementedError

    def next_state(self, state: State, word: Tensor, features: Tensor, direction: int = 0) -> State:
        """Return the state that predicts the word after `word`."""
        raise NotImplementedError

    def logits(self, h: Tensor, direction: int = 0) -> Tensor:
        """With two directions, `h` is what `attend` returns."""
        return linear(self.dropout(h), self.output.weight, masked_bias(self.output))

    def attend(self, h: Tensor, others: Tensor, known: Tensor, direction: int) -> Tensor:
        """Join the states `h` [rows, queries, hidden] with what they read in the other direction's.

        `others` is [rows, steps, hidden], and `known` [rows, queries or 1, steps] tells which may be read.
        """
        raise NotImplementedError

    # What a rollout calls to write a question. With one direction, a draft is just the decoder's state.

    def begin_question(self, memory: State, features: Tensor, direction: int) -> Draft:
        return self.first_state(memory, features, direction)

    def next_logits(self, draft: Draft, direction: int) -> Tensor:
        return self.logits(draft[0], direction)

    def add_word(self, draft: Draft, word: Tensor, features: Tensor, direction: int, draw: Draw) -> Draft:
        """A QGen with a second direction draws that direction's word with `draw`."""
        return self.next_state((draft[0], draft[1]), word, features, direction)
