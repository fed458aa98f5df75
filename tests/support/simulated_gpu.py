"""A GPU that is really the CPU: it tags the memory that would be on it, and is as strict as CUDA.

The project's code is told that tagged tensors are on `cuda:0`, and so takes its GPU path. Torch's own code
is told the truth, and does the arithmetic. Mixing devices raises, and each wait of the host is noted.
It also counts its memory, can be full or held by another process, and has cuDNN's rule that a recurrent layer
learns only in training mode. Use it as `with simulated_gpu() as gpu:`.
"""

import sys
import weakref
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from guesswhat.device import gpu_problem

CPU = torch.device("cpu")
CUDA = torch.device("cuda", 0)
# Parts of the names of the operators whose result, or its shape, the host must wait for.
_WAITING = ("local_scalar", "nonzero", "unique", "masked_select", "aten.equal", "repeat_interleave.Tensor")
# The places in torch that put new tensors where the weights are.
_FOLLOWERS = (
    "LSTM.forward",
    "GRU.forward",
    "RNN.forward",
    "Optimizer._process_value_according_to_param_policy",
)
_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
_INDEXING = ("aten.index.", "aten.index_put", "aten._index_put")


def tensors(*trees):
    """Return all the tensors within these nested lists, tuples and dicts."""
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


def _is_cuda(device):
    return isinstance(device, str | torch.device) and str(device).startswith("cuda")


class SimulatedGpu:
    """The state of the GPU. Tests read `peak` and `waits`, and set `is_busy`."""

    def __init__(self, capacity):
        self.capacity = capacity  # in bytes, like the next two
        self.used = 0
        self.peak = 0
        self.is_busy = False  # in exclusive mode, and held by another process
        self.waits = []  # the name of each operation for which the host would have waited
        self.working = False  # whether the present call into torch is about tensors on the GPU
        self._tagged = weakref.WeakSet()  # the storages that are on the GPU
        self._pinned = weakref.WeakSet()

    def holds(self, tensor):
        with torch._C.DisableTorchFunction():
            return not tensor.is_mkldnn and tensor.untyped_storage() in self._tagged

    def tag(self, result):
        """Put the tensors of `result` on the GPU, and count their memory until they are freed."""
        if self.is_busy:
            raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")
        for storage in (tensor.untyped_storage() for tensor in tensors(result)):
            if storage not in self._tagged:
                if self.used + storage.nbytes() > self.capacity:
                    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate more")
                self._tagged.add(storage)
                self._count(storage.nbytes())
                weakref.finalize(storage, self._count, -storage.nbytes())
        return result

    def _count(self, size):
        self.used += size
        self.peak = max(self.peak, self.used)

    def move(self, tensor, to_gpu, non_blocking=False):
        """Return the tensor on the GPU or on the CPU. The host waits, unless it sends pinned memory."""
        if to_gpu == self.holds(tensor):
            return tensor
        if not (non_blocking and tensor.untyped_storage() in self._pinned):
            self.waits.append("copy")
        moved = tensor.clone()
        self._tagged.discard(moved.untyped_storage())
        return self.tag(moved) if to_gpu else moved

    def pin(self, tensor):
        pinned = tensor.clone()
        self._pinned.add(pinned.untyped_storage())
        return pinned

    def run(self, operator, args, kwargs):
        """Run one of torch's operators, with CUDA's rules on where its arguments may lie."""
        name = str(operator)
        given = tensors(args, kwargs)
        if self.working and not given:  # scratch memory, such as the zeros of a backward pass
            return self.tag(operator(*args, **kwargs))
        if not any(map(self.holds, given)):
            return operator(*args, **kwargs)
        is_indexing = name.startswith(_INDEXING)
        # CUDA takes a number from the CPU anywhere. It takes an index or a copy's source too, but waits.
        strays = [tensor for tensor in given if not self.holds(tensor) and (tensor.dim() or is_indexing)]
        indices = tensors(args[1]) if is_indexing else []
        is_copy = name.startswith("aten.copy_")
        for tensor in strays:
            is_index = any(tensor is index for index in indices)
            if tensor.dim() and not is_copy and not is_index:
                raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        has_mask = any(index.dtype == torch.bool for index in indices)
        if strays or has_mask or any(part in name for part in _WAITING):
            self.waits.append(name)
        result = operator(*args, **kwargs)
        return result if is_copy else self.tag(result)


class _Operators(TorchDispatchMode):
    """Passes every low-level operator, those of backward passes too, to `SimulatedGpu.run`."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return self.gpu.run(operator, args, kwargs or {})


class _Functions(TorchFunctionMode):
    """Intercepts the Python functions of torch that name a device or move a tensor."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, function, types, args=(), kwargs=None):
        gpu = self.gpu
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        if name == "to" and len(args) > 1 and isinstance(args[1], str | torch.device):
            return gpu.move(args[0], _is_cuda(args[1]), kwargs.get("non_blocking"))
        if name == "cpu":
            return gpu.move(args[0], False)
        if name == "pin_memory":
            return gpu.pin(args[0])
        if name == "numpy" and gpu.holds(args[0]):
            raise TypeError("can't convert a cuda tensor to numpy")
        if name == "tolist" and gpu.holds(args[0]):
            gpu.waits.append(name)
        asks_for_gpu = _is_cuda(kwargs.get("device"))
        on_gpu = any(map(gpu.holds, tensors(args)))
        generator = kwargs.get("generator")
        if generator and _is_cuda(generator.device) != (asks_for_gpu or on_gpu):
            raise RuntimeError(f"{name}: the generator is on another device")
        if (asks_for_gpu and name == "tensor") or (on_gpu and name == "new_tensor"):
            return gpu.move(function(*args, **kwargs | {"device": CPU}), True)
        if asks_for_gpu:
            return gpu.tag(function(*args, **kwargs | {"device": CPU}))
        was_working = gpu.working
        gpu.working = on_gpu
        try:
            result = function(*args, **kwargs)
        finally:
            gpu.working = was_working
        if on_gpu and name in _RECURRENT and not _is_training(args):
            for output in result:
                if output.requires_grad:
                    output.register_hook(_no_backward)
        return result


def _is_training(args):
    """Return the flag `train` of a recurrent layer's call. A packed sequence adds an argument before it."""
    is_packed = not isinstance(args[3], bool)
    return args[7 if is_packed else 6]


def _no_backward(gradient):
    raise RuntimeError("cudnn RNN backward can only be called in training mode")


class _Generator(torch.Generator):
    """A generator of the CPU that reports the device that it was asked for."""

    def __new__(cls, device=CPU):
        self = super().__new__(cls)
        self.told = torch.device(device)
        return self

    device = property(lambda self: self.told)


@contextmanager
def simulated_gpu(capacity=80 * 10**9):
    """Within this block, `cuda:0` is a simulated GPU with that many bytes of memory."""
    gpu = SimulatedGpu(capacity)

    def seems_there(tensor):
        """Tell whether the code that asks should be told that this tensor is on the GPU."""
        caller = sys._getframe(2)
        is_ours = caller.f_globals["__name__"].startswith(("guesswhat", "benchmarks", "tests"))
        return (is_ours or caller.f_code.co_qualname in _FOLLOWERS) and gpu.holds(tensor)

    replaced = [
        (torch.Tensor, "device", property(lambda tensor: CUDA if seems_there(tensor) else CPU)),
        (torch.Tensor, "is_cuda", property(lambda tensor: seems_there(tensor))),
        (torch, "Generator", _Generator),
        (torch.cuda, "default_generators", (torch.default_generator,)),
        (torch.cuda, "get_device_name", lambda device=None: "a simulated GPU"),
        (torch.cuda, "device_count", lambda: 1),
        (torch.cuda, "set_device", lambda index: None),
        (torch.cuda, "mem_get_info", lambda index=0: (gpu.capacity - gpu.used, gpu.capacity)),
        (torch.backends.cuda, "is_built", lambda: True),
    ]
    with ExitStack() as stack:
        gpu_problem.cache_clear()
        stack.callback(gpu_problem.cache_clear)
        for owner, name, value in replaced:
            stack.enter_context(patch.object(owner, name, value))
        with _Functions(gpu), _Operators(gpu):
            yield gpu
