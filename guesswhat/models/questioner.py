"""What every kind of QGen offers: teacher forcing, and the steps that play and search are made of."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from guesswhat.data.vocabulary import MARK, STOP
from guesswhat.models.base import Model
from guesswhat.settings import QGenSettings

NEVER = -1e9  # the logit of a word that is ruled out; finite, so that 0 * log p stays 0

State = tuple[Tensor, Tensor]  # an LSTM's h and c, each [rows, hidden]


def step(lstm: nn.LSTM, inputs: Tensor, state: State) -> State:
    return torch.lstm_cell(inputs, state, *lstm.parameters())


def sayable(output: nn.Linear) -> Tensor:
    """Return an output layer's bias, with padding, `<start>` and the answers ruled out."""
    return pad(output.bias[STOP:], (STOP, 0), value=NEVER)


def flip(questions: Tensor) -> Tensor:
    """Reverse the words of each question [..., words]. Its end token and padding stay where they are."""
    length, place = (
        (questions > MARK).sum(-1, keepdim=True),
        torch.arange(questions.shape[-1], device=questions.device),
    )
    return questions.gather(-1, torch.where(place < length, length - 1 - place, place))


class Questioner(Model):
    """It writes in one direction or in two at once. `way` says which of them, counting from 0."""

    role, Settings = "qgen", QGenSettings
    settings: QGenSettings
    output: nn.Linear

    @property
    def backward(self) -> tuple[bool, ...]:
        """For each way, whether it writes from right to left."""
        ways = {"left-to-right": (False,), "right-to-left": (True,), "bidirectional": (False, True)}
        return ways[self.settings.decoder]

    def turned(self, questions: Tensor, way: int = 0) -> Tensor:
        """Turn reading order into this way's order of writing, or back."""
        return flip(questions) if self.backward[way] else questions

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Teacher forcing: return the logits [words, vocabulary] and the words that they should predict.

        `questions` is [games, turns, words] and `answers` [games, turns]. Each question is predicted from
        the facts before it, and `<stop>` from all of them. The two may be on the CPU, wherever the model is.
        """
        raise NotImplementedError

    def unleaked(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the same, with no word predicted from itself or from one that is written after it."""
        return self(questions, answers, features)

    def hear(self, memory: State, word: Tensor, features: Tensor) -> State:
        """Return the memory of the dialogue after one more of its tokens."""
        raise NotImplementedError

    def open(self, memory: State, features: Tensor, way: int = 0) -> State:
        """Return the state that predicts the first word that this way writes of the next question."""
        raise NotImplementedError

    def advance(self, state: State, word: Tensor, features: Tensor, way: int = 0) -> State:
        """Return the state that predicts the word after `word`."""
        raise NotImplementedError

    def logits(self, h: Tensor, way: int = 0) -> Tensor:
        """With two ways, `h` is what `attend` returns."""
        return linear(self.dropout(h), self.output.weight, sayable(self.output))

    def attend(self, h: Tensor, others: Tensor, known: Tensor, way: int) -> Tensor:
        """Join the states `h` [rows, queries, hidden] with what they read in the other way's.

        `others` is [rows, steps, hidden], and `known` [rows, queries or 1, steps] tells which may be read.
        """
        raise NotImplementedError
