"""Run an LSTM over padded words, doing no work on padding and reading a shared beginning once."""

import torch
from torch import Tensor, nn

from guesswhat.data.vocabulary import PAD
from guesswhat.device import send
from guesswhat.models.tape import Tape


@torch.no_grad()
def extend(tape: Tape, nodes: Tensor, words: Tensor, fixed: bool = False) -> Tensor:
    """Read `words` [rows, length] on from `nodes` [rows]; return the node reached at each position.

    Padding leaves a row where it was. With `fixed`, the work does not depend on the words.
    Otherwise `words` and `nodes` may be on the CPU, which then plans the steps with no wait for a GPU.
    """
    tape.expect(words)
    vocabulary, reached = len(tape.table), []
    for word, spoken in zip(words.T.contiguous(), (words != PAD).T.contiguous(), strict=True):
        if fixed:
            nodes = torch.where(spoken, tape.nodes[tape.step(nodes, word, tape.size)], nodes)
        elif (pairs := word.add(nodes, alpha=vocabulary).masked_select(spoken)).numel():
            pairs, which = pairs.unique(return_inverse=True)
            sent = send(pairs, tape.nodes.device)
            new = tape.step(sent // vocabulary, sent % vocabulary, tape.size)
            nodes = nodes.masked_scatter(spoken, which + new.start)
        reached.append(nodes)
    return torch.stack(reached, 1)


def read(
    embedding: nn.Embedding, lstm: nn.LSTM, words: Tensor, state: tuple[Tensor, Tensor] | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Return h and c [nodes, hidden], and each position's node [rows, length].

    `h[nodes]` is what `lstm(embedding(words), state)` gives on the words that are not padding.
    The nodes are on the device that the words are on.
    """
    with torch.no_grad():
        tape = Tape(embedding, lstm, len(words) if state else 1, int((words != PAD).sum()))
        if tape.h.is_cuda:  # looking for the words that are new would wait for it
            tape.reset(whole_table=True)
        if state:
            tape.h[: tape.roots], tape.c[: tape.roots] = state
        nodes = extend(tape, torch.arange(tape.roots, device=words.device).expand(len(words)), words)
    h, c = tape.states(state) if tape.words else state or (tape.h, tape.c)
    return h, c, nodes


def read_last(embedding: nn.Embedding, lstm: nn.LSTM, words: Tensor, fixed: bool = False) -> Tensor:
    """Return the state [rows, hidden] after each row's last word, and zeros for a row with none."""
    if fixed or words.is_cuda:  # on a GPU one padded call is cheaper than skipping the padding
        is_last = torch.arange(1, words.shape[1] + 1, device=words.device) == (words != PAD).sum(
            1, keepdim=True
        )
        return (lstm(embedding(words))[0] * is_last[..., None]).sum(1)
    h, _, nodes = read(embedding, lstm, words)
    return h.index_select(0, nodes[:, -1])
