"""What every kind of QGen offers: teacher forcing, and the steps that play is made of."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from guesswhat.data.vocabulary import STOP
from guesswhat.models.base import Model
from guesswhat.settings import QGenSettings

NEVER = -1e9  # the logit of a word that is ruled out; finite, so that 0 * log p stays 0

State = tuple[Tensor, Tensor]  # an LSTM's h and c, each [rows, hidden]


def step(lstm: nn.LSTM, inputs: Tensor, state: State) -> State:
    return torch.lstm_cell(inputs, state, *lstm.parameters())


def sayable(output: nn.Linear) -> Tensor:
    """Return an output layer's bias, with padding, `<start>` and the answers ruled out."""
    return pad(output.bias[STOP:], (STOP, 0), value=NEVER)


class Questioner(Model):
    role, Settings = "qgen", QGenSettings
    settings: QGenSettings
    output: nn.Linear

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Teacher forcing: return the logits [words, vocabulary] and the words that they should predict.

        `questions` is [games, turns, words] and `answers` [games, turns]. Each question is predicted from
        the facts before it, and `<stop>` from all of them.
        """
        raise NotImplementedError

    def hear(self, memory: State, word: Tensor, features: Tensor) -> State:
        """Return the memory of the dialogue after one more of its tokens."""
        raise NotImplementedError

    def open(self, memory: State, features: Tensor) -> State:
        """Return the state that predicts the next question's first word."""
        raise NotImplementedError

    def advance(self, state: State, word: Tensor, features: Tensor) -> State:
        """Return the state that predicts the word after `word`."""
        raise NotImplementedError

    def logits(self, h: Tensor) -> Tensor:
        return linear(self.dropout(h), self.output.weight, sayable(self.output))
