"""Time several things against each other on a machine whose speed drifts."""

import time
from collections.abc import Callable, Mapping
from statistics import median

import torch


def seconds(work: Callable[[], object]) -> float:
    wait = torch.cuda.synchronize if torch.cuda.is_initialized() else lambda: None
    wait()
    began = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - began


def interleaved(
    work: Mapping[str, Callable[[], object]], rounds: int, warm_up: int = 1
) -> dict[str, list[float]]:
    """Return the seconds of each round. All take turns, in an order that reverses from round to round."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for turn in range(warm_up + rounds):
        for name in list(work)[:: -1 if turn % 2 else 1]:
            times[name].append(seconds(work[name]))
    return {name: own[warm_up:] for name, own in times.items()}


def ratio(slow: list[float], fast: list[float]) -> float:
    """Return the median of the rounds' ratios."""
    return median(a / b for a, b in zip(slow, fast, strict=True))
