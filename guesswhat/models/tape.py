"""A *tape*: an LSTM over embedded words that runs without autograd, and records what its gradient needs.

Autograd is slow on the thousands of small steps that self-play takes. A tape writes each step's results into
preallocated buffers instead, and has a hand-written backward pass over them. It gives the values and
gradients of `nn.Embedding` followed by a one-layer `nn.LSTM`. tape_reader.py and game/fast/decoder.py use it.

Each state (h, c) on a tape is a *node*, and a node's number is its row in the buffers. The first nodes are
the *roots*, which are starting states. Every other node is computed from a *parent* node and one word. So
sequences can end at any time, and sequences that begin alike can share their first nodes:

    root --is--> 1 --it--> 2 --red--> 3
                           2 --big--> 4

One step computes the following, where * is elementwise:

    (1)  a = W_ih embedding[word] + b_ih + b_hh + W_hh h_parent     cut into a_i, a_f, a_g, a_o
    (2)  i = sigmoid(a_i),  f = sigmoid(a_f),  g = tanh(a_g),  o = sigmoid(a_o)
    (3)  c = f * c_parent + i * g
    (4)  h = o * tanh(c)

The four *gates* lie side by side in one row, in the order i, f, g, o. That is the order of the rows of
torch's weights, so a single matrix product with the unchanged weights serves all four.

Writing dx for the gradient of the loss with respect to x, the chain rule gives for each node:

    (5)  dc += dh * o * (1 - tanh(c)^2)
    (6)  da_i = dc * g * i (1 - i)           da_f = dc * c_parent * f (1 - f)
         da_g = dc * i * (1 - g^2)           da_o = dh * tanh(c) * o (1 - o)
    (7)  dh_parent += da W_hh                dc_parent += dc * f

The weights' gradients then follow from da and equation (1).
"""

from collections import defaultdict
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from guesswhat.models.kernels import Affine, matmul, sigmoid_to_tanh, tanh, weight_gradient

# torch's fused derivatives. Each takes a factor and the activation's output y. Despite its name, the argument
# `grad_input=` is the tensor into which the result is written.
_sigmoid_backward = torch.ops.aten.sigmoid_backward  # factor * y * (1 - y)
_tanh_backward = torch.ops.aten.tanh_backward  # factor * (1 - y^2)


class LstmWeights(NamedTuple):
    """The parameters that a tape reads, or their gradients."""

    embedding: Tensor  # [vocabulary, word size]
    w_ih: Tensor  # [4 * hidden, word size]
    w_hh: Tensor  # [4 * hidden, hidden]
    b_ih: Tensor  # [4 * hidden]
    b_hh: Tensor  # [4 * hidden]


class Tape:
    """Holds `roots` starting states, which are zero until the caller sets them, and up to `steps` more nodes.

    Under `torch.no_grad`, call `prepare_words` and `step` as often as needed. Then, with gradients enabled,
    `states` returns every node's h and c as tensors that autograd can differentiate.
    """

    def __init__(
        self, embedding: nn.Embedding, lstm: nn.LSTM, roots: int, steps: int, learn: bool = True
    ) -> None:
        w_ih, w_hh, b_ih, b_hh = lstm.parameters()
        self.weights = LstmWeights(embedding.weight, w_ih, w_hh, b_ih, b_hh)
        self.roots = roots
        device = embedding.weight.device
        new_buffer = embedding.weight.new_empty
        hidden_size = lstm.hidden_size

        # A row for each node.
        self.nodes = torch.arange(roots + steps, device=device)  # nodes[a_slice] gives the nodes as a tensor
        self.h = new_buffer(roots + steps, hidden_size)
        self.c = new_buffer(roots + steps, hidden_size)
        self.h[:roots] = 0
        self.c[:roots] = 0
        self._gates = new_buffer(0, 4 * hidden_size)  # i, f, g, o; left empty until `reset(learn=True)`

        # A row for each word of the vocabulary. The *table* caches the part of equation (1) that depends
        # on the word alone: W_ih embedding[word] + b_ih + b_hh.
        vocabulary_size = len(embedding.weight)
        self._table = new_buffer(vocabulary_size, 4 * hidden_size)
        self._is_in_table = torch.zeros(vocabulary_size, dtype=torch.bool, device=device)

        # Rises whenever the recorded steps are overwritten, so that a stale backward pass can be refused.
        self.version = 0
        self.reset(learn=learn)

    def reset(self, whole_table: bool = False, learn: bool = True) -> None:
        """Forget all steps, and read the weights afresh. The buffers are used again.

        With `whole_table`, the table is filled for every word now, instead of as words occur. `learn`
        allocates the gates' buffer, which only the backward pass needs and which triples the nodes' memory.
        """
        if learn and len(self._gates) == 0:
            self._gates = self._gates.new_empty(len(self.nodes), self._gates.shape[1])
        self.size = self.roots  # the number of nodes in use
        self.version += 1
        # The arguments of each call of `step`, and the nodes that the calls added, grouped by their level.
        self._parents: list[Tensor] = []
        self._words: list[Tensor] = []
        self._nodes_by_level: dict[int, list[slice]] = defaultdict(list)

        weights = self.weights
        self._add_recurrent_term = Affine(weights.w_hh)
        self._bias = (weights.b_ih + weights.b_hh).detach()
        self._whole_table = whole_table
        self._is_in_table.zero_()
        if whole_table:
            torch.addmm(self._bias, weights.embedding, weights.w_ih.T, out=self._table)

    def prepare_words(self, words: Tensor) -> None:
        """Fill the table's rows for any of `words` that it lacks. Call this before `step` gets the words."""
        if self._whole_table:
            return
        missing = words[~self._is_in_table[words]]
        if len(missing) == 0:
            return
        missing = missing.unique()
        embedded = self.weights.embedding.index_select(0, missing)
        self._table.index_copy_(0, missing, matmul(embedded, self.weights.w_ih.T).add_(self._bias))
        self._is_in_table[missing] = True

    def step(self, parents: Tensor, words: Tensor, level: int) -> slice:
        """Add a node for each of `parents` [rows] and `words` [rows], and return the slice of the new nodes.

        `level` orders the backward pass, which handles all nodes of one level together, from the highest
        level down. So it must be higher than the parents' levels, and independent steps should share one.
        """
        new = slice(self.size, self.size + words.shape[0])
        self.size = new.stop
        self._parents.append(parents)
        self._words.append(words)
        self._nodes_by_level[level].append(new)

        # Equation (1).
        destination = self._gates[new] if len(self._gates) else None
        gates = torch.index_select(self._table, 0, words, out=destination)  # [rows, 4 * hidden]
        self._add_recurrent_term(gates, self.h.index_select(0, parents), out=gates)

        # Equation (2), in place. Since tanh(x) = 2 sigmoid(2x) - 1, one sigmoid serves all four gates.
        i, f, g, o = gates.chunk(4, 1)
        g.add_(g)
        gates.sigmoid_()
        sigmoid_to_tanh(g)

        # Equations (3) and (4), written straight into the buffers.
        c = torch.addcmul(self.c.index_select(0, parents).mul_(f), i, g, out=self.c[new])
        tanh(c, out=self.h[new]).mul_(o)
        return new

    def states(self, roots: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """Return h and c of every node [nodes, hidden], differentiable for one backward pass.

        If the caller wrote its own starting states into the roots, it passes their differentiable h and c as
        `roots`, so that the gradient flows back into them.
        """
        if not self._words:  # no step was taken
            return roots or (self.h[: self.roots], self.c[: self.roots])
        root_h, root_c = roots or (None, None)
        return _TapeStates.apply(self, root_h, root_c, *self.weights)

    def backward(self, dh: Tensor, dc: Tensor) -> LstmWeights:
        """Return the weights' gradients, given the gradients [nodes, hidden] that reach h and c from outside.

        Each node's gradient is added to its parent's row of `dh` and `dc`, in place, so the roots' rows end
        up holding their full gradients. To save memory the gates' buffer is overwritten: first by the gates'
        slopes (see `_replace_gates_by_slopes`), and then by da.
        """
        self.version += 1
        parents = torch.cat([self.nodes[: self.roots], *self._parents])  # [nodes]; a root is its own parent
        h_slope, forget = self._replace_gates_by_slopes(parents)

        zero_bias = dh.new_zeros(dh.shape[1])
        times_w_hh = Affine(self.weights.w_hh.T)  # times_w_hh(zero_bias, x) is x @ W_hh
        # A node's gradient is complete once all its children are done, so go from the highest level down.
        for level in sorted(self._nodes_by_level, reverse=True):
            nodes = self._nodes_at(level)
            level_dh = _rows(dh, nodes)
            level_parents = _rows(parents, nodes)
            # Equation (5).
            level_dc = torch.addcmul(_rows(dc, nodes), level_dh, _rows(h_slope, nodes))
            # Equation (6): the slopes of i, f and g are multiplied by dc, and the slope of o by dh.
            factors = torch.cat([level_dc, level_dc, level_dc, level_dh], 1)
            da = _rows(self._gates, nodes).mul_(factors)
            if not isinstance(nodes, slice):  # then `da` is a copy, and not a view of the buffer
                self._gates.index_copy_(0, nodes, da)
            # Equation (7).
            dh.index_add_(0, level_parents, times_w_hh(zero_bias, da))
            dc.index_add_(0, level_parents, level_dc.mul_(_rows(forget, nodes)))
        return self._weight_gradients(parents)

    def _replace_gates_by_slopes(self, parents: Tensor) -> tuple[Tensor, Tensor]:
        """Overwrite each gate with its *slope*: its line of equation (6) without the factor dc or dh.

        Return the factors that equations (5) and (7) need, o * (1 - tanh(c)^2) and f, each [nodes, hidden].
        None of these depends on dh or dc, so they are computed for all nodes at once, outside the loop.
        """
        stepped = slice(self.roots, self.size)  # every node but the roots
        i, f, g, o = self._gates[stepped].chunk(4, 1)
        tanh_c = tanh(self.c[stepped])

        h_slope = self.h.new_empty(self.size, self.h.shape[1])
        _tanh_backward(o, tanh_c, grad_input=h_slope[stepped])
        forget = torch.empty_like(h_slope)
        forget[stepped] = f

        i_slope = _sigmoid_backward(g, i)  # g * i (1 - i), held back because the next line still needs i
        _tanh_backward(i, g, grad_input=g)  # i * (1 - g^2)
        i.copy_(i_slope)
        _sigmoid_backward(self.c.index_select(0, parents[stepped]), f, grad_input=f)  # c_parent * f (1 - f)
        _sigmoid_backward(tanh_c, o, grad_input=o)  # tanh(c) * o (1 - o)
        return h_slope, forget

    def _nodes_at(self, level: int) -> slice | Tensor:
        """Return the nodes of one level: as a slice if one step added them all, and else as their numbers."""
        slices = self._nodes_by_level[level]
        if len(slices) == 1:
            return slices[0]
        return torch.cat([self.nodes[nodes] for nodes in slices])

    def _weight_gradients(self, parents: Tensor) -> LstmWeights:
        """Return the weights' gradients by equation (1), once the gates' buffer holds da for every node."""
        stepped = slice(self.roots, self.size)
        da = self._gates[stepped]
        dw_hh = weight_gradient(da, self.h.index_select(0, parents[stepped]))

        # Sum da over all nodes with the same word, so that the products below need only one row per word.
        words = torch.cat(self._words)
        used_words: Tensor | slice
        if self._whole_table:
            used_words = slice(None)
            row_of_node = words
        else:
            used_words, row_of_node = words.unique(return_inverse=True)
        embedded = self.weights.embedding[used_words]
        da_by_word = da.new_zeros(len(embedded), da.shape[1]).index_add_(0, row_of_node, da)

        d_embedding = torch.zeros_like(self.weights.embedding)
        d_embedding[used_words] = matmul(da_by_word, self.weights.w_ih)
        d_bias = da_by_word.sum(0)
        dw_ih = weight_gradient(da_by_word, embedded)
        return LstmWeights(d_embedding, dw_ih, dw_hh, b_ih=d_bias, b_hh=d_bias.clone())


class _TapeStates(torch.autograd.Function):
    """Makes a whole tape one operation for autograd, from its roots and weights to all its states."""

    @staticmethod
    def forward(ctx: Any, tape: Tape, *_roots_and_weights: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the recorded states. The other arguments only tell autograd what those depend on."""
        ctx.tape = tape
        ctx.version = tape.version
        return tape.h[: tape.size].detach(), tape.c[: tape.size].detach()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dh: Tensor, dc: Tensor) -> tuple[Tensor | None, ...]:
        """Return a gradient for each argument of `forward`: the tape, the roots' h and c, and the weights."""
        tape: Tape = ctx.tape
        if tape.version != ctx.version:
            raise RuntimeError("these states have been overwritten: call backward once, before the next play")
        dh = dh.clone()  # the tape changes both in place
        dc = dc.clone()
        weight_gradients = tape.backward(dh, dc)
        roots_need_gradient = ctx.needs_input_grad[1]
        if roots_need_gradient:
            return None, dh[: tape.roots], dc[: tape.roots], *weight_gradients
        return None, None, None, *weight_gradients


def _rows(buffer: Tensor, nodes: slice | Tensor) -> Tensor:
    """Return buffer[nodes]: a view for a slice, and otherwise a copy (`index_select` beats indexing)."""
    return buffer[nodes] if isinstance(nodes, slice) else buffer.index_select(0, nodes)
