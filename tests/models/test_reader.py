"""The plain reader and the one on a tape give the states and gradients of torch's own LSTM."""

import pytest
import torch
from torch import nn

from guesswhat.models.reader import Reader
from guesswhat.models.tape_reader import TapeReader

# Shared beginnings, a duplicate, a prefix of another row and an empty row.
WORDS = torch.tensor([[1, 2, 3, 4], [1, 2, 5, 0], [1, 2, 3, 4], [1, 0, 0, 0], [0, 0, 0, 0], [6, 2, 0, 0]])


@pytest.fixture
def layers():
    return nn.Embedding(7, 3).double(), nn.LSTM(3, 4, batch_first=True).double()


@pytest.mark.parametrize("with_state", [False, True])
@pytest.mark.parametrize("kind", [Reader, TapeReader])
def test_states_and_gradients_are_those_of_torchs_lstm(kind, layers, with_state, device):
    embedding, lstm = (module.to(device) for module in layers)
    words, like = WORDS.to(device), {"dtype": torch.double, "device": device}
    state = tuple(torch.randn(6, 4, **like, requires_grad=True) for _ in range(2)) if with_state else None
    inputs = [*embedding.parameters(), *lstm.parameters(), *(state or ())]
    mix = torch.randn(6, 4, 4, **like) * (words != 0)[..., None]

    h, c, nodes = kind().states(embedding, lstm, words, state)
    actual = (h[nodes] * mix).sum() + c[nodes[0, -1]].sum()
    expected_h, (_, last_c) = lstm(embedding(words), state and tuple(part[None] for part in state))
    expected = (expected_h * mix).sum() + last_c[0, 0].sum()

    torch.testing.assert_close(h[nodes][words != 0], expected_h[words != 0])
    torch.testing.assert_close(torch.autograd.grad(actual, inputs), torch.autograd.grad(expected, inputs))


def test_a_shared_beginning_is_read_once(layers):
    h, _, _ = TapeReader().states(*layers, WORDS)
    assert len(h) == 1 + 7  # the root; 1, 12, 123, 1234, 125, 6, 62


def test_the_padded_and_the_unpadded_last_state_agree(layers):
    last = TapeReader().last(*layers, WORDS)
    torch.testing.assert_close(last, Reader().last(*layers, WORDS))
    assert last.any(1).tolist() == [True, True, True, True, False, True]


@pytest.mark.parametrize("options", [{"num_layers": 2}, {"bidirectional": True}])
def test_an_lstm_that_a_tape_cannot_compute_is_left_to_torch(layers, options):
    lstm = nn.LSTM(3, 4, batch_first=True, **options).double()
    torch.testing.assert_close(TapeReader().last(layers[0], lstm, WORDS)[0], lstm(layers[0](WORDS[0]))[0][-1])


def test_a_second_backward_pass_is_refused(layers):
    loss = TapeReader().last(*layers, WORDS).sum()
    loss.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="call backward once"):
        loss.backward()
