"""Run an LSTM over padded words, doing no work on padding and reading a shared beginning once."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from guesswhat.data.games.vocabulary import PAD
from guesswhat.models.common.base import Model
from guesswhat.models.common.reader import Reader, State
from guesswhat.runtime.device import send
from guesswhat.selfplay.fast.lstm.tape import Tape


@torch.no_grad()
def extend(tape: Tape, nodes: Tensor, words: Tensor, fixed: bool = False) -> Tensor:
    """Read `words` [rows, length] on from `nodes` [rows]; return the node reached at each position.

    Padding leaves a row where it was. With `fixed`, the work does not depend on the words.
    Otherwise `words` and `nodes` may be on the CPU, which then plans the steps with no wait for a GPU.
    """
    tape.expect(words)
    vocabulary, reached = len(tape.table), []
    for word, is_word in zip(words.T.contiguous(), (words != PAD).T.contiguous(), strict=True):
        if fixed:
            nodes = torch.where(is_word, tape.nodes[tape.step(nodes, word, tape.size)], nodes)
        elif (pairs := word.add(nodes, alpha=vocabulary).masked_select(is_word)).numel():
            pairs, which = pairs.unique(return_inverse=True)
            sent = send(pairs, tape.nodes.device)
            new = tape.step(sent // vocabulary, sent % vocabulary, tape.size)
            nodes = nodes.masked_scatter(is_word, which + new.start)
        reached.append(nodes)
    return torch.stack(reached, 1)


class TapeReader(Reader):
    """Gives the values and gradients of `Reader`, and leaves to it what a tape cannot compute."""

    def last(self, embedding: nn.Embedding, lstm: nn.LSTM, words: Tensor) -> Tensor:
        if words.is_cuda or not _fits_a_tape(embedding, lstm):  # on a GPU, one padded call is cheaper
            return super().last(embedding, lstm, words)
        h, _, nodes = self.states(embedding, lstm, words)
        return h.index_select(0, nodes[:, -1])

    def states(
        self, embedding: nn.Embedding, lstm: nn.LSTM, words: Tensor, state: State | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        if not _fits_a_tape(embedding, lstm):
            return super().states(embedding, lstm, words, state)
        with torch.no_grad():
            tape = Tape(embedding, lstm, len(words) if state else 1, int((words != PAD).sum()))
            if tape.h.is_cuda:  # looking for the words that are new would wait for it
                tape.reset(whole_table=True)
            if state:
                tape.h[: tape.roots], tape.c[: tape.roots] = state
            nodes = extend(tape, torch.arange(tape.roots, device=words.device).expand(len(words)), words)
        h, c = tape.states(state) if tape.words else state or (tape.h, tape.c)
        return h, c, nodes


def _fits_a_tape(embedding: nn.Embedding, lstm: nn.LSTM) -> bool:
    """A tape knows torch's own embedding and its one-layer LSTM, with their default options."""
    return (
        (type(embedding), type(lstm)) == (nn.Embedding, nn.LSTM)
        and (embedding.padding_idx, embedding.max_norm, embedding.scale_grad_by_freq) == (None, None, False)
        and (lstm.num_layers, lstm.bidirectional, lstm.proj_size, lstm.bias) == (1, False, 0, True)
    )


@contextmanager
def taped(*models: Model) -> Iterator[None]:
    """Within this block, the models run their LSTMs on tapes. Each pass allows one call of `backward`."""
    before = [model.reader for model in models]
    for model in models:
        model.reader = TapeReader()
    try:
        yield
    finally:
        for model, reader in zip(models, before, strict=True):
            model.reader = reader
