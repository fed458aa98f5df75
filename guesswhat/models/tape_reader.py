"""A faster way for the models to run an LSTM over padded rows of words: on a tape.

A *tape* (tape.py) runs an LSTM without autograd, and has a hand-written backward pass. Each state on it is a
numbered *node*, computed from a *parent* node and one word; a starting state is a *root*. This module plans
a tape's steps so that padding costs nothing, and rows that begin alike share the nodes of that beginning.

Pretraining, scoring and the fast engine use `taped`, which replaces a model's plain `Reader` (reader.py).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from guesswhat.data.vocabulary import PAD
from guesswhat.device import send
from guesswhat.models.base import Model
from guesswhat.models.reader import IndexedStates, Reader, State
from guesswhat.models.tape import Tape


@contextmanager
def taped(*models: Model) -> Iterator[None]:
    """Have the models run their LSTMs on tapes within the block.

    A tape's backward pass overwrites its buffers, so call `backward` at most once for each forward pass.
    """
    previous_readers = [model.reader for model in models]
    for model in models:
        model.reader = TapeReader()
    try:
        yield
    finally:
        for model, reader in zip(models, previous_readers, strict=True):
            model.reader = reader


class TapeReader(Reader):
    """Gives the values and gradients of `Reader`, and falls back on it for layers that a tape cannot run."""

    def skips_padding(self, like: Tensor) -> bool:
        return not like.is_cuda  # finding the padding would make the CPU wait for the GPU

    def last(self, embedding: nn.Embedding, lstm: nn.LSTM, words: Tensor) -> Tensor:
        """Return h [rows, hidden] after the last word of each row of `words`, and zeros for an empty row."""
        if words.is_cuda or not _fits_a_tape(embedding, lstm):  # on a GPU, one padded call is cheaper
            return super().last(embedding, lstm, words)
        h, _, nodes = self.states(embedding, lstm, words)
        return h.index_select(0, nodes[:, -1])

    def states(
        self, embedding: nn.Embedding, lstm: nn.LSTM, words: Tensor, state: State | None = None
    ) -> IndexedStates:
        """Return the state after each of `words` [rows, length], starting from `state` or else from zeros."""
        if not _fits_a_tape(embedding, lstm):
            return super().states(embedding, lstm, words, state)
        with torch.no_grad():
            roots = 1 if state is None else len(words)  # all rows share one zero state, or each has its own
            tape = Tape(embedding, lstm, roots=roots, steps=int((words != PAD).sum()))
            if tape.h.is_cuda:  # prepare every word now, since looking for new words would wait for the GPU
                tape.reset(whole_table=True)
            if state is not None:
                tape.h[:roots], tape.c[:roots] = state
            root_of_row = torch.arange(roots, device=words.device).expand(len(words))
            nodes = extend(tape, root_of_row, words)
        h, c = tape.states(state)
        return IndexedStates(h, c, state_index=nodes)


@torch.no_grad()
def extend(tape: Tape, nodes: Tensor, words: Tensor, fixed_shapes: bool = False) -> Tensor:
    """Add `words` [rows, length] to the tape, starting each row from its node in `nodes` [rows].

    Return the node that each row has reached after each position [rows, length]. Padding leaves a row at the
    node where it was.

    With `fixed_shapes`, padding is computed too, so that no shape depends on the words. Otherwise the steps
    are planned in NumPy, and passing `words` and `nodes` on the CPU avoids waiting for a GPU.
    """
    tape.prepare_words(words)
    if fixed_shapes:
        return _extend_with_fixed_shapes(tape, nodes, words)

    plan = _plan(nodes.cpu().numpy(), words.cpu().numpy(), first_new_node=tape.size)
    new_parents, new_words = send(torch.from_numpy(plan.parents_and_words), tape.nodes.device)
    if plan.step_sizes:
        steps = zip(new_parents.split(plan.step_sizes), new_words.split(plan.step_sizes), strict=True)
        for step_parents, step_words in steps:
            # A step's level must be higher than its parents'. The tape's size serves, since it only grows.
            tape.step(step_parents, step_words, level=tape.size)
    return torch.from_numpy(plan.reached).to(words.device)


def _extend_with_fixed_shapes(tape: Tape, nodes: Tensor, words: Tensor) -> Tensor:
    """Step every row at every position, but move a row to its new node only if its token is a word."""
    words_by_position = words.T.contiguous()
    is_word_by_position = (words != PAD).T.contiguous()
    reached = []
    for word, is_word in zip(words_by_position, is_word_by_position, strict=True):
        new_nodes = tape.nodes[tape.step(nodes, word, level=tape.size)]
        nodes = torch.where(is_word, new_nodes, nodes)
        reached.append(nodes)
    return torch.stack(reached, 1)


class _StepPlan(NamedTuple):
    """The nodes that `extend` adds to a tape, in order."""

    parents_and_words: NDArray[np.int64]  # [2, new nodes]; one array, so that one transfer reaches a GPU
    step_sizes: list[int]  # how many of those nodes each step adds
    reached: NDArray[np.int64]  # [rows, length]: each row's node after each position


def _plan(nodes: NDArray[np.int64], words: NDArray[np.int64], first_new_node: int) -> _StepPlan:
    """Give each distinct prefix of the rows one new node, as in a trie, and number them position by position.

    For example, three rows that all start at node 0, with 1 as the first new node:

        words           reached
        is it big       1  2  3
        is it red       1  2  4
        is <pad> <pad>  1  1  1
    """
    # Transpose, so that each sequence is a column: its starting node, and below that its words. Sorting the
    # columns then puts sequences with a common prefix next to each other.
    columns = np.vstack([nodes, words.T])  # [1 + length, rows]
    order = np.lexsort(columns[::-1])  # reversed, because lexsort takes its last key as the primary one
    columns = columns[:, order]
    start_nodes = columns[0]
    tokens = columns[1:]  # [length, rows]

    # A word needs a new node if its column differs from its left neighbour, at this position or before.
    differs = np.diff(columns, axis=1, prepend=-1) != 0  # the -1 makes the first column differ everywhere
    has_diverged = np.logical_or.accumulate(differs, axis=0)[1:]  # [length, rows]
    is_word = tokens != PAD
    is_new = has_diverged & is_word

    # A running count numbers the new nodes. A word that needs no new node gets the latest number, which is
    # the node that it shares with its left neighbour.
    numbers = first_new_node - 1 + is_new.cumsum().reshape(is_new.shape)
    # Padding must stay at the previous node. Node numbers grow down a column, so giving padding the number 0
    # and taking a running maximum carries the previous node forward.
    path = np.maximum.accumulate(np.vstack([start_nodes, numbers * is_word]), axis=0)  # [1 + length, rows]
    parents = path[:-1]
    reached = path[1:]

    return _StepPlan(
        parents_and_words=np.stack([parents[is_new], tokens[is_new]]),
        step_sizes=[size for size in is_new.sum(1).tolist() if size > 0],
        reached=reached.T[order.argsort()],  # in the rows' original order
    )


def _fits_a_tape(embedding: nn.Embedding, lstm: nn.LSTM) -> bool:
    """Return whether these are torch's own embedding and one-layer LSTM, with their default options."""
    if type(embedding) is not nn.Embedding or type(lstm) is not nn.LSTM:  # a subclass may compute otherwise
        return False
    is_plain_embedding = (
        embedding.padding_idx is None and embedding.max_norm is None and not embedding.scale_grad_by_freq
    )
    is_plain_lstm = lstm.num_layers == 1 and not lstm.bidirectional and lstm.proj_size == 0 and lstm.bias
    return is_plain_embedding and is_plain_lstm
