"""Run an LSTM over padded words, doing no work on padding and reading a shared beginning once."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from guesswhat.data.vocabulary import PAD
from guesswhat.device import send
from guesswhat.models.base import Model
from guesswhat.models.reader import Reader, State
from guesswhat.models.tape import Tape

_Array = NDArray[np.int64]


@torch.no_grad()
def extend(tape: Tape, nodes: Tensor, words: Tensor, fixed: bool = False) -> Tensor:
    """Read `words` [rows, length] on from `nodes` [rows]; return the node reached at each position.

    Padding leaves a row where it was. With `fixed`, the work does not depend on the words.
    Otherwise `words` and `nodes` may be on the CPU, which then plans the steps with no wait for a GPU.
    """
    tape.expect(words)
    if fixed:
        reached = []
        for word, is_word in zip(words.T.contiguous(), (words != PAD).T.contiguous(), strict=True):
            reached.append(
                nodes := torch.where(is_word, tape.nodes[tape.step(nodes, word, tape.size)], nodes)
            )
        return torch.stack(reached, 1)
    steps, counts, index = _plan(nodes.cpu().numpy(), words.cpu().numpy(), tape.size)
    parents, new_words = send(torch.from_numpy(steps), tape.nodes.device)
    for step in zip(parents.split(counts), new_words.split(counts), strict=True) if counts else ():
        tape.step(*step, tape.size)
    return torch.from_numpy(index).to(words.device)


def _plan(nodes: _Array, words: _Array, first: int) -> tuple[_Array, list[int], _Array]:
    """Give each distinct beginning a node, numbered from `first` on, position by position.

    Return the new nodes' parents and words [2, nodes], how many each step adds, and what `extend` does.
    """
    rows = np.vstack([nodes, words.T])  # [1 + length, rows]
    order = np.lexsort(rows[::-1])  # rows that begin alike become neighbours
    rows = rows[:, order]
    has_parted = np.logical_or.accumulate(np.diff(rows, prepend=-1) != 0)[1:]
    is_word = rows[1:] != PAD
    is_new = has_parted & is_word
    # A word that is not new shares the node that was numbered last. Padding keeps the one before it.
    numbers = (first - 1 + is_new.cumsum().reshape(is_new.shape)) * is_word
    reached = np.maximum.accumulate(np.vstack([rows[0], numbers]))
    counts = [count for count in is_new.sum(1).tolist() if count]
    return np.stack([reached[:-1][is_new], rows[1:][is_new]]), counts, reached[1:].T[order.argsort()]


class TapeReader(Reader):
    """Gives the values and gradients of `Reader`, and leaves to it what a tape cannot compute."""

    def skips_padding(self, like: Tensor) -> bool:
        return not like.is_cuda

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
        return *tape.states(state), nodes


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
