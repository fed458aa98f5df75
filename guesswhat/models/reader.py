"""Run an LSTM over padded rows of words. The models do so through their `reader`."""

import torch
from torch import Tensor, nn

from guesswhat.data.vocabulary import PAD
from guesswhat.device import send

State = tuple[Tensor, Tensor]  # an LSTM's h and c, each [rows, hidden]


def lstm_step(lstm: nn.LSTM, inputs: Tensor, state: State) -> State:
    return torch.lstm_cell(inputs, state, *lstm.parameters())


def keep_on_padding(words: Tensor, new: State, old: State) -> State:
    """Return the `new` state, but the `old` one in the rows whose word is padding."""
    is_word = (words != PAD)[:, None]
    return new[0].where(is_word, old[0]), new[1].where(is_word, old[1])


class Reader:
    """Plain PyTorch under autograd. The fast back end puts a subclass in its place while it runs."""

    def skips_padding(self, like: Tensor) -> bool:
        """Whether shapes may depend on the data, so that a model can leave its padding out too."""
        return False

    def last(self, embedding: nn.Embedding, lstm: nn.LSTM, words: Tensor) -> Tensor:
        """Return h [rows, hidden] after each row's last word, and zeros for a row with none."""
        lengths = (words != PAD).sum(1, keepdim=True)
        is_last = torch.arange(1, words.shape[1] + 1, device=words.device) == lengths
        return (lstm(embedding(words))[0] * is_last[..., None]).sum(1)

    def states(
        self, embedding: nn.Embedding, lstm: nn.LSTM, words: Tensor, state: State | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return h and c [states, hidden], and an index [rows, length] of the state after each word.

        `words` may be on the CPU wherever the weights are, and the index is on the same device as they.
        """
        zeros = embedding.weight.new_zeros(len(words), lstm.hidden_size)
        state, states = state or (zeros, zeros), []
        for word in send(words, zeros.device).T:
            state = keep_on_padding(word, lstm_step(lstm, embedding(word), state), state)
            states.append(state)
        h, c = (torch.stack(part, 1).flatten(0, 1) for part in zip(*states, strict=True))
        return h, c, torch.arange(words.numel(), device=words.device).view(words.shape)
