"""Every fast form of a matrix product, and of tanh, agrees with torch's plain one."""

import pytest
import torch

from guesswhat.models import kernels
from guesswhat.models.kernels import Affine, matmul, tanh, weight_gradient


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("columns", [1024, 1025])
def test_affine_however_it_is_shared_among_threads(threads, columns, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    x, weight, base = (torch.randn(shape).double() for shape in ((5, 256), (columns, 256), (5, columns)))
    torch.testing.assert_close(Affine(weight.T.contiguous().T)(base[0], x), base[0] + x @ weight.T)
    expected = base + x @ weight.T
    Affine(weight)(base, x, out=base)
    torch.testing.assert_close(base, expected)


@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize("rows", [0, 1, 7, 300])
def test_large_products_are_the_same_with_and_without_onednn(onednn, rows, monkeypatch):
    if onednn and not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(kernels, "has_faster_onednn", lambda: onednn)
    x, weight, grad = torch.randn(rows, 256), torch.randn(1025, 256), torch.randn(rows, 1025)
    assert Affine(weight).is_packed == onednn
    for ours, expected in (
        (Affine(weight)(grad, x), grad + x @ weight.T),
        (Affine(weight.T)(x, grad), x + grad @ weight),
        (matmul(grad, weight), grad @ weight),
        (matmul(x, weight.T), x @ weight.T),
        (weight_gradient(grad, x), grad.T @ x),
    ):
        torch.testing.assert_close(ours, expected, atol=3e-4, rtol=0)


def test_onednn_is_not_used_where_its_operators_are_missing(monkeypatch):
    monkeypatch.setattr(kernels, "processor", lambda: "AMD EPYC")
    monkeypatch.setattr(torch.ops, "mkldnn", object(), raising=False)
    assert not kernels.has_faster_onednn.__wrapped__()


def test_tanh_is_right_to_float32_rounding():
    x = torch.cat([torch.linspace(-10, 10, 1001), torch.tensor([-1e30, 1e30])])
    torch.testing.assert_close(tanh(x), x.tanh(), atol=3e-7, rtol=0)
