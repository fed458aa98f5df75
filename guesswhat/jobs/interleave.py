"""Let several runs share one GPU at once.

Processes would only take turns on it. Here each run has a stream, and one thread hands out their steps in
rotation. A captured step returns as soon as it is launched, so the runs' small kernels overlap.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice

import torch


def interleave(runs: Iterable[Iterator[None]], at_once: int, device: torch.device) -> None:
    """Exhaust the runs, a step of each in turn, with up to `at_once` of them under way."""
    waiting = ((run, _own_stream(device)) for run in runs)
    going = deque(islice(waiting, at_once))
    while going:
        run, stream = going.popleft()
        try:
            with stream:
                next(run)
        except StopIteration:
            going.extend(islice(waiting, 1))
        else:
            going.append((run, stream))


def _own_stream(device: torch.device) -> AbstractContextManager[object]:
    return torch.cuda.stream(torch.cuda.Stream(device)) if device.type == "cuda" else nullcontext()
