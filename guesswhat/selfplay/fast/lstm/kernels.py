"""Two operations that the engine's profile is made of, in the forms that measured fastest on a CPU."""

import torch
from torch import Tensor

_FEW_ROWS, _LARGE_WEIGHT = 128, 2**18


def affine(base: Tensor, x: Tensor, weight: Tensor, out: Tensor | None = None) -> Tensor:
    """Return base + x @ weight.T, with no gradient. `out` may be `base`."""
    rows, parts = x.shape[0], torch.get_num_threads()
    if x.is_cuda or parts == 1 or not 1 < rows <= _FEW_ROWS or weight.numel() < _LARGE_WEIGHT:
        return torch.addmm(base, x, weight.T, out=out)
    # BLAS shares a product of few rows badly among threads. As a batch, each thread gets its own columns.
    out = x.new_empty(rows, len(weight)) if out is None else out
    even, shape = len(weight) - len(weight) % parts, (parts, len(weight) // parts)
    blocks = torch.bmm(x.expand(parts, -1, -1), weight[:even].unflatten(0, shape).mT).transpose(0, 1)
    torch.add(base[..., :even].unflatten(-1, shape), blocks, out=out[:, :even].unflatten(1, shape))
    if even < len(weight):
        out[:, even:] = torch.addmm(base[..., even:], x, weight[even:].T)
    return out


def tanh(x: Tensor, out: Tensor | None = None) -> Tensor:
    """On some CPUs torch's tanh is four times slower than its sigmoid, and tanh(x) = 2 sigmoid(2x) - 1."""
    if x.is_cuda:
        return torch.tanh(x, out=out)
    y = torch.add(x, x, out=out).sigmoid_()
    return y.add_(y).sub_(1)
