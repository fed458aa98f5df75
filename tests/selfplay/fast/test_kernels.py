import pytest
import torch

from guesswhat.selfplay.fast.lstm.kernels import affine, tanh


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("columns", [1024, 1025])
def test_affine_however_it_is_shared_among_threads(threads, columns, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    x, weight, base = (torch.randn(shape).double() for shape in ((5, 256), (columns, 256), (5, columns)))
    torch.testing.assert_close(affine(base[0], x, weight.T.contiguous().T), base[0] + x @ weight.T)
    expected = base + x @ weight.T
    affine(base, x, weight, out=base)
    torch.testing.assert_close(base, expected)


def test_tanh_is_right_to_float32_rounding():
    x = torch.cat([torch.linspace(-10, 10, 1001), torch.tensor([-1e30, 1e30])])
    torch.testing.assert_close(tanh(x), x.tanh(), atol=3e-7, rtol=0)
