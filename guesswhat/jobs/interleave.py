"""Let several RL runs share one GPU, within one process. `work_on` in attempt.py calls this.

A run's kernels are too small to fill a GPU, and the kernels of separate processes are time-sliced rather
than run together. Here each run has a CUDA stream of its own, and one thread launches a step of each run in
rotation. A step that is replayed as a CUDA graph returns as soon as it is launched, so the kernels of
different runs overlap.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice

import torch


def interleave(runs: Iterable[Iterator[None]], at_once: int, device: torch.device) -> None:
    """Take a step of each run in turn until all have ended, with up to `at_once` runs under way.

    A run is a generator that yields after each training step.
    """
    waiting = iter(runs)
    rotation = deque((run, _new_stream(device)) for run in islice(waiting, at_once))
    while rotation:
        run, stream = rotation.popleft()
        try:
            with stream:
                next(run)
        except StopIteration:  # this run has ended, and a waiting run takes its place
            successor = next(waiting, None)
            if successor is not None:
                rotation.append((successor, _new_stream(device)))
        else:
            rotation.append((run, stream))


def _new_stream(device: torch.device) -> AbstractContextManager[object]:
    """Return a context manager that sends kernels to a new CUDA stream. On a CPU it does nothing."""
    if device.type != "cuda":
        return nullcontext()
    return torch.cuda.stream(torch.cuda.Stream(device))
