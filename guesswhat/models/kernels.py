"""Matrix products and tanh, in the forms that were measured to be fastest on a CPU.

The hand-written LSTM of tape.py and the decoder of game/fast/ spend most of their time in these operations.
None of them supports autograd. On a GPU, the products and `tanh` are torch's ordinary operations.

torch ships two libraries for matrix products on a CPU: a BLAS, which `@` uses, and oneDNN. This module picks
an implementation from the shapes and the processor. It never picks by timing them, because they round
differently and a run must be repeatable.
"""

from functools import cache, cached_property

import torch
from torch import Tensor

from guesswhat.storage.timing import processor

_LARGE_WEIGHT = 2**18  # for a weight with fewer elements, torch's ordinary product is fast enough
_FEW_ROWS = 128  # up to this many rows, BLAS parallelises badly, so `Affine` splits the work itself
_TYPICAL_ROWS = 64  # the batch size for which oneDNN optimises a packed weight's layout
_MINUS_ONE = torch.tensor(-1.0)  # a tensor, since `torch.add` needs one as its first argument


def matmul(x: Tensor, weight: Tensor) -> Tensor:
    """Return x @ weight."""
    if len(x) > 0 and _suits_onednn(x, weight.numel()):
        return _onednn_linear(x, weight.T)
    return x @ weight


def weight_gradient(grad: Tensor, x: Tensor) -> Tensor:
    """Return grad.T @ x: the gradient of a linear layer's weight, from its output's `grad` and input `x`."""
    weight_size = grad.shape[1] * x.shape[1]
    if len(x) > 0 and _suits_onednn(x, weight_size):
        return _onednn_linear(x.T, grad.T).T
    return grad.T @ x


class Affine:
    """Computes base + x @ weight.T many times with one weight [outputs, inputs], which must not change.

    Because the weight is fixed, oneDNN can *pack* it (copy it into a faster layout) once for all the calls.
    """

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight.detach()
        self._transposed = weight.detach().T
        self.is_packed = _suits_onednn(weight, weight.numel())
        is_large_on_cpu = not weight.is_cuda and weight.numel() >= _LARGE_WEIGHT
        self._threads = torch.get_num_threads() if is_large_on_cpu else 1

    def __call__(self, base: Tensor, x: Tensor, out: Tensor | None = None) -> Tensor:
        """Return base + x @ weight.T, in `out` if that is given.

        `x` is [rows, inputs]. `base` is a bias [outputs], or [rows, outputs], and `out` may be `base` itself.
        """
        if self.is_packed and len(x) > 0:
            if out is None and base.dim() == 1:
                return _onednn_linear(x, self._packed_weight, bias=base)
            product = _onednn_linear(x, self._packed_weight)
            return torch.add(base, product, out=product if out is None else out)
        if self._threads > 1 and 1 < len(x) <= _FEW_ROWS:
            if out is None:
                out = x.new_empty(len(x), len(self.weight))
            return self._split_among_threads(base, x, out)
        return torch.addmm(base, x, self._transposed, out=out)

    @cached_property
    def _packed_weight(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), _TYPICAL_ROWS)

    def _split_among_threads(self, base: Tensor, x: Tensor, out: Tensor) -> Tensor:
        """Compute base + x @ weight.T with `bmm`, so that each thread gets one block of output columns."""
        threads = self._threads
        block_width = len(self.weight) // threads
        blocks = (threads, block_width)
        covered = threads * block_width  # the number of columns in the blocks

        weight_blocks = self.weight[:covered].unflatten(0, blocks).mT  # [threads, inputs, block_width]
        products = torch.bmm(x.expand(threads, -1, -1), weight_blocks)  # [threads, rows, block_width]
        base_blocks = base[..., :covered].unflatten(-1, blocks)
        out_blocks = out[:, :covered].unflatten(1, blocks)  # a view [rows, threads, block_width]
        torch.add(base_blocks, products.transpose(0, 1), out=out_blocks)
        if covered < len(self.weight):  # the columns that are left over
            out[:, covered:] = torch.addmm(base[..., covered:], x, self.weight[covered:].T)
        return out


def tanh(x: Tensor, out: Tensor | None = None) -> Tensor:
    """Return tanh(x). A CPU computes it from a sigmoid, which can be six times as fast as torch's tanh."""
    if x.is_cuda:
        return torch.tanh(x, out=out)
    doubled = torch.add(x, x, out=out)
    return sigmoid_to_tanh(doubled.sigmoid_())


def sigmoid_to_tanh(y: Tensor) -> Tensor:
    """Turn y = sigmoid(2x) into tanh(x) = 2y - 1, in place."""
    if y.is_cuda:
        return y.add_(y).sub_(1)
    return torch.add(_MINUS_ONE, y, alpha=2, out=y)  # one pass over the memory instead of two


@cache
def has_faster_onednn() -> bool:
    """Return whether oneDNN is available and the processor is AMD's, where oneDNN beats torch's BLAS.

    The two operators that this module calls are private to torch, so a later version may lack them.
    """
    if not torch.backends.mkldnn.is_available():  # mkldnn is oneDNN's former name
        return False
    operators = ("_linear_pointwise", "_reorder_linear_weight")
    return all(hasattr(torch.ops.mkldnn, name) for name in operators) and "AMD" in processor()


def _suits_onednn(operand: Tensor, weight_size: int) -> bool:
    """Return whether to use oneDNN for a product of `operand` with a weight of so many elements."""
    if weight_size < _LARGE_WEIGHT or operand.is_cuda:
        return False
    return operand.dtype == torch.float32 and has_faster_onednn()


def _onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return x @ weight.T + bias. The operator's last three arguments ask for no activation function."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
