"""Draw several figures at once, on all the cores. Matplotlib takes most of the time that a report needs."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor

# A drawing refers to all of a study's results, which would be slow to pickle. So the workers are forked,
# which gives them this list, and each is sent only an index into it.
_drawings: Sequence[Callable[[], None]] = ()


def draw_all(drawings: Sequence[Callable[[], None]]) -> None:
    """Call each of these functions, which write files. The first error among them is raised."""
    if sys.platform != "linux":  # forking is not safe on macOS
        for drawing in drawings:
            drawing()
        return
    workers = min(len(drawings), len(os.sched_getaffinity(0)))
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers, fork, initializer=_receive, initargs=(drawings,)) as pool:
        list(pool.map(_draw, range(len(drawings))))


def _receive(drawings: Sequence[Callable[[], None]]) -> None:
    global _drawings
    _drawings = drawings


def _draw(index: int) -> None:
    _drawings[index]()
