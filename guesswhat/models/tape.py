"""An `nn.LSTM` over embedded words, stepped without autograd, whose gradient can be had afterwards.

The states form a forest: each node is the state after one word, and points to the node before it. So rows
can end at any time, sequences with the same beginning can share their nodes, and QGen can be stepped while
it plays. The gates are kept, and the backward pass starts from them, with no second forward pass.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from guesswhat.models.kernels import Affine, matmul, sigmoid_to_tanh, tanh, weight_gradient

_sigmoid_backward, _tanh_backward = torch.ops.aten.sigmoid_backward, torch.ops.aten.tanh_backward


class Tape:
    """Holds `roots` starting states, zero at first, and up to `steps` more. Use it under `no_grad`."""

    def __init__(
        self, embedding: nn.Embedding, lstm: nn.LSTM, roots: int, steps: int, learn: bool = True
    ) -> None:
        self.weights: list[Tensor] = [embedding.weight, *lstm.parameters()]  # then w_ih, w_hh, b_ih, b_hh
        self.roots, like, size = roots, embedding.weight, lstm.hidden_size
        self.h, self.c = like.new_empty(roots + steps, size), like.new_empty(roots + steps, size)
        self.h[:roots], self.c[:roots] = 0, 0
        self.gates = like.new_empty(0, 4 * size)
        self.nodes = torch.arange(roots + steps, device=like.device)
        # The input's share of the gates depends on the word alone, so it is worked out once a word.
        self.table = like.new_empty(len(like), 4 * size)
        self.in_table = torch.zeros(len(like), dtype=torch.bool, device=like.device)
        self.recording = 0
        self.reset(learn=learn)

    def reset(self, whole_table: bool = False, learn: bool = True) -> None:
        """Forget the steps, and read the weights afresh. The memory is used again.

        The gates are two thirds of it, so they are kept only by a tape that is learned from.
        """
        if learn and not len(self.gates):
            self.gates = self.gates.new_empty(len(self.nodes), self.gates.shape[1])
        self.size, self.whole_table = self.roots, whole_table
        self.recording += 1
        self.parents: list[Tensor] = []
        self.words: list[Tensor] = []
        self.levels: dict[int, list[slice]] = defaultdict(list)
        embedding, w_ih, w_hh, b_ih, b_hh = self.weights
        self.recur = Affine(w_hh)
        self.bias = (b_ih + b_hh).detach()
        self.in_table.zero_()
        if whole_table:
            torch.addmm(self.bias, embedding, w_ih.T, out=self.table)

    def expect(self, words: Tensor) -> None:
        """Get ready to step on these words."""
        if not self.whole_table and len(new := words[~self.in_table[words]]):
            new = new.unique()
            inputs = self.weights[0].index_select(0, new)
            self.table.index_copy_(0, new, matmul(inputs, self.weights[1].T).add_(self.bias))
            self.in_table[new] = True

    def step(self, parents: Tensor, words: Tensor, level: int) -> slice:
        """Add a node for each word, and return where they are. `level` must exceed the parents' levels."""
        new = slice(self.size, self.size + words.shape[0])
        self.size = new.stop
        self.parents.append(parents)
        self.words.append(words)
        self.levels[level].append(new)

        gates = torch.index_select(self.table, 0, words, out=self.gates[new] if len(self.gates) else None)
        self.recur(gates, self.h.index_select(0, parents), out=gates)
        i, f, g, o = gates.chunk(4, 1)
        g.add_(g)  # tanh(x) = 2 sigmoid(2x) - 1, so that one pass serves all four gates
        gates.sigmoid_()
        sigmoid_to_tanh(g)
        c = torch.addcmul(self.c.index_select(0, parents).mul_(f), i, g, out=self.c[new])
        tanh(c, out=self.h[new]).mul_(o)
        return new

    def states(self, roots: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """Return h and c of every node, as autograd would have given them, for one backward pass.

        `roots` are the differentiable values that the starting states were set to.
        """
        if not self.words:
            return roots or (self.h[: self.roots], self.c[: self.roots])
        return _States.apply(self, *(roots or (None, None)), *self.weights)

    def backward(self, dh: Tensor, dc: Tensor) -> list[Tensor]:
        """Return the weights' gradients. `dh` and `dc` are changed: the roots' rows get their gradients."""
        self.recording += 1  # the gates are overwritten
        embedding, w_ih, w_hh, _, _ = self.weights
        stepped = slice(self.roots, self.size)
        parents, words = torch.cat([self.nodes[: self.roots], *self.parents]), torch.cat(self.words)

        # Each gate's slope, for all the nodes at once, so that little is left to do in sequence.
        i, f, g, o = self.gates[stepped].chunk(4, 1)
        tanh_c = tanh(self.c[stepped])
        h_to_c, forget = torch.empty_like(dh), torch.empty_like(dh)
        _tanh_backward(o, tanh_c, grad_input=h_to_c[stepped])
        forget[stepped] = f
        slope_i = _sigmoid_backward(g, i)
        _tanh_backward(i, g, grad_input=g)
        i.copy_(slope_i)
        _sigmoid_backward(self.c.index_select(0, parents[stepped]), f, grad_input=f)
        _sigmoid_backward(tanh_c, o, grad_input=o)

        zeros, recur_back = dh.new_zeros(dh.shape[1]), Affine(w_hh.T)
        for level in sorted(self.levels, reverse=True):
            blocks = self.levels[level]
            rows = blocks[0] if len(blocks) == 1 else torch.cat([self.nodes[block] for block in blocks])
            dh_here, dc_here, dgates, up, slope, kept = (
                x[rows] if isinstance(rows, slice) else x.index_select(0, rows)
                for x in (dh, dc, self.gates, parents, h_to_c, forget)
            )
            dc_here = torch.addcmul(dc_here, dh_here, slope)
            dgates.mul_(torch.cat([dc_here, dc_here, dc_here, dh_here], 1))
            if not isinstance(rows, slice):
                self.gates.index_copy_(0, rows, dgates)
            dh.index_add_(0, up, recur_back(zeros, dgates))
            dc.index_add_(0, up, dc_here.mul_(kept))

        dgates = self.gates[stepped]
        dw_hh = weight_gradient(dgates, self.h.index_select(0, parents[stepped]))
        used: Tensor | slice = slice(None)
        if not self.whole_table:
            used, words = words.unique(return_inverse=True)
        inputs = embedding[used]
        dtable = dgates.new_zeros(len(inputs), dgates.shape[1]).index_add_(0, words, dgates)
        dembedding = torch.zeros_like(embedding)
        dembedding[used] = matmul(dtable, w_ih)
        dbias = dtable.sum(0)
        return [dembedding, weight_gradient(dtable, inputs), dw_hh, dbias, dbias.clone()]


class _States(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tape: Tape, *_inputs: Tensor | None) -> tuple[Tensor, Tensor]:
        ctx.tape, ctx.recording = tape, tape.recording
        return tape.h[: tape.size].detach(), tape.c[: tape.size].detach()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dh: Tensor, dc: Tensor) -> tuple[Tensor | None, ...]:
        tape: Tape = ctx.tape
        if tape.recording != ctx.recording:
            raise RuntimeError("these states have been overwritten: call backward once, before the next play")
        dh, dc = dh.clone(), dc.clone()
        weights = tape.backward(dh, dc)
        roots = (dh[: tape.roots], dc[: tape.roots]) if ctx.needs_input_grad[1] else (None, None)
        return None, *roots, *weights
