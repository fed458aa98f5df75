"""The operations that the engine's profile is made of, in the forms that measured fastest on a CPU.

A form is chosen by the shapes and the processor, never by a timing, so that a run can be repeated.
"""

from functools import cache, cached_property

import torch
from torch import Tensor

from guesswhat.storage.timing import processor

_FEW_ROWS, _LARGE_WEIGHT = 128, 2**18
_MINUS_ONE = torch.tensor(-1.0)


@cache
def has_faster_onednn() -> bool:
    """On AMD's processors, the oneDNN in torch beats its BLAS. The operators are private, so they may go."""
    names = "_linear_pointwise", "_reorder_linear_weight"
    is_there = torch.backends.mkldnn.is_available() and all(hasattr(torch.ops.mkldnn, name) for name in names)
    return is_there and "AMD" in processor()


def _suits_onednn(like: Tensor, weights: int) -> bool:
    return (
        weights >= _LARGE_WEIGHT and not like.is_cuda and like.dtype == torch.float32 and has_faster_onednn()
    )


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def matmul(x: Tensor, weight: Tensor) -> Tensor:
    """Return x @ weight, with no gradient."""
    return _onednn(x, weight.T) if len(x) and _suits_onednn(x, weight.numel()) else x @ weight


def weight_gradient(grad: Tensor, x: Tensor) -> Tensor:
    """Return grad.T @ x."""
    is_large = len(x) and _suits_onednn(x, grad.shape[1] * x.shape[1])
    return _onednn(x.T, grad.T).T if is_large else grad.T @ x


class Affine:
    """Many products with one weight, which must not change in between. They have no gradient."""

    def __init__(self, weight: Tensor) -> None:
        self.weight, self.transposed = weight.detach(), weight.detach().T
        self.is_packed = _suits_onednn(weight, weight.numel())
        is_large = not weight.is_cuda and weight.numel() >= _LARGE_WEIGHT
        self.parts = torch.get_num_threads() if is_large else 1

    @cached_property
    def _packed(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), 64)

    def __call__(self, base: Tensor, x: Tensor, out: Tensor | None = None) -> Tensor:
        """Return base + x @ weight.T. `out` may be `base`."""
        if self.is_packed and len(x):
            if out is None and base.dim() == 1:
                return _onednn(x, self._packed, base)
            product = _onednn(x, self._packed)
            return torch.add(base, product, out=product if out is None else out)
        if self.parts > 1 and 1 < len(x) <= _FEW_ROWS:
            return self._by_columns(base, x, x.new_empty(len(x), len(self.weight)) if out is None else out)
        return torch.addmm(base, x, self.transposed, out=out)

    def _by_columns(self, base: Tensor, x: Tensor, out: Tensor) -> Tensor:
        """BLAS shares a product of few rows badly among threads. As a batch, each gets its own columns."""
        weight, parts = self.weight, self.parts
        even, shape = len(weight) - len(weight) % parts, (parts, len(weight) // parts)
        blocks = torch.bmm(x.expand(parts, -1, -1), weight[:even].unflatten(0, shape).mT).transpose(0, 1)
        torch.add(base[..., :even].unflatten(-1, shape), blocks, out=out[:, :even].unflatten(1, shape))
        if even < len(weight):
            out[:, even:] = torch.addmm(base[..., even:], x, weight[even:].T)
        return out


def sigmoid_to_tanh(y: Tensor) -> Tensor:
    """Turn sigmoid(2x) into tanh(x), which is 2 sigmoid(2x) - 1, in place."""
    return y.add_(y).sub_(1) if y.is_cuda else torch.add(_MINUS_ONE, y, alpha=2, out=y)


def tanh(x: Tensor, out: Tensor | None = None) -> Tensor:
    """On some CPUs torch's tanh is six times slower than its sigmoid."""
    return torch.tanh(x, out=out) if x.is_cuda else sigmoid_to_tanh(torch.add(x, x, out=out).sigmoid_())
