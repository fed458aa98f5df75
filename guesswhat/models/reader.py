"""Run an LSTM over rows of tokens that are padded at the end, in plain PyTorch under autograd.

Each model runs its LSTMs through the `Reader` in its attribute `reader`. That lets `tape_reader.taped` swap
in a faster reader without any change to the model.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from guesswhat.data.vocabulary import PAD
from guesswhat.device import send

State = tuple[Tensor, Tensor]  # an LSTM's h and c, each [rows, hidden]


class IndexedStates(NamedTuple):
    """The LSTM's state after every word of some rows: h[state_index[row, position]], and likewise c.

    The index lets a faster reader store one state for all rows that begin alike, and no state for padding.
    """

    h: Tensor  # [states, hidden]
    c: Tensor  # [states, hidden]
    state_index: Tensor  # [rows, length]


class Reader:
    """The plain reader, which computes every position of every row, padding included."""

    def skips_padding(self, like: Tensor) -> bool:
        """Return whether a model should drop padding from its own computations too, on `like`'s device.

        Dropping padding saves work, but makes shapes depend on the data. The plain reader never does it.
        """
        return False

    def last(self, embedding: nn.Embedding, lstm: nn.LSTM, words: Tensor) -> Tensor:
        """Return h [rows, hidden] after the last word of each row of `words`, and zeros for an empty row."""
        lengths = (words != PAD).sum(1, keepdim=True)
        is_last = torch.arange(1, words.shape[1] + 1, device=words.device) == lengths  # [rows, length]
        h, _ = lstm(embedding(words))
        return (h * is_last[..., None]).sum(1)

    def states(
        self, embedding: nn.Embedding, lstm: nn.LSTM, words: Tensor, state: State | None = None
    ) -> IndexedStates:
        """Return the state after each of `words` [rows, length], starting from `state` or else from zeros.

        Padding leaves a row's state as it was. `words` may be on the CPU even if the weights are on a GPU,
        and the result's `state_index` is on the device of `words`.
        """
        if state is None:
            zeros = embedding.weight.new_zeros(len(words), lstm.hidden_size)
            state = (zeros, zeros)
        h_by_position = []
        c_by_position = []
        for word in send(words, embedding.weight.device).T:
            new_state = lstm_step(lstm, embedding(word), state)
            state = keep_on_padding(word, new_state, state)
            h, c = state
            h_by_position.append(h)
            c_by_position.append(c)
        return IndexedStates(
            h=torch.stack(h_by_position, 1).flatten(0, 1),
            c=torch.stack(c_by_position, 1).flatten(0, 1),
            state_index=torch.arange(words.numel(), device=words.device).view(words.shape),
        )


def lstm_step(lstm: nn.LSTM, inputs: Tensor, state: State) -> State:
    """Return the state of a one-layer LSTM after one more input [rows, input size]."""
    # The parameters come in the order that `lstm_cell` takes: two weights, and then the two biases if any.
    return torch.lstm_cell(inputs, state, *lstm.parameters())


def keep_on_padding(words: Tensor, new: State, old: State) -> State:
    """Return the `new` state, but the `old` one in the rows whose word is padding."""
    is_word = (words != PAD)[:, None]
    new_h, new_c = new
    old_h, old_c = old
    return torch.where(is_word, new_h, old_h), torch.where(is_word, new_c, old_c)
