"""Time several things against each other, on a machine whose speed drifts."""

import time
from collections.abc import Callable, Mapping
from statistics import median

import torch


def time_in_turns(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, list[float]]:
    """Call each contender once in each round, and return the seconds of its calls.

    The order reverses from round to round, so that drift affects all alike. One extra round comes first, to
    warm up, and is not returned.
    """
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    order = list(contenders)
    for _ in range(1 + rounds):
        for name in order:
            seconds[name].append(_seconds(contenders[name]))
        order.reverse()
    return {name: times[1:] for name, times in seconds.items()}


def median_ratio(numerators: list[float], denominators: list[float]) -> float:
    """Return the median, over the rounds, of one contender's time divided by another's."""
    return median(above / below for above, below in zip(numerators, denominators, strict=True))


def _seconds(work: Callable[[], object]) -> float:
    _wait_for_gpu()
    began = time.perf_counter()
    work()
    _wait_for_gpu()
    return time.perf_counter() - began


def _wait_for_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
