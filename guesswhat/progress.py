"""Show how far some work has come, with a progress bar, or with an estimate of the remaining time."""

import time
from collections.abc import Iterable
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_MINUTE = 60
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR


def progress_bar(name: str, items: Iterable[Item] | None = None, **options: Any) -> "tqdm[Item]":
    """Return a tqdm progress bar with the project's defaults. `options` are tqdm's, such as `total`.

    The bar appears only on a terminal and only after a second, and it is erased when the work is done.
    """
    # To tqdm, `disable=None` means: draw nothing unless the output is a terminal.
    defaults: dict[str, Any] = {"disable": None, "delay": 1, "leave": False}
    bar: Any = tqdm(items, desc=name, **(defaults | options))
    return bar


def duration(seconds: float) -> str:
    """Return a duration as text, such as "90 s" or "4.8 h". A unit is used from two of that unit upward."""
    if seconds >= 2 * _DAY:
        return f"{seconds / _DAY:.1f} days"
    if seconds >= 2 * _HOUR:
        return f"{seconds / _HOUR:.1f} h"
    if seconds >= 2 * _MINUTE:
        return f"{seconds / _MINUTE:.0f} min"
    return f"{seconds:.0f} s"


class Countdown:
    """Estimates the time that some work still needs, from its speed since this object was created.

    The work is counted in any unit, such as epochs. When it resumes from a checkpoint, `done` is the amount
    that was finished before, which does not count toward the speed.
    """

    def __init__(self, total: float, done: float = 0) -> None:
        self.total = total
        self.done_at_start = done
        self.start_time = time.perf_counter()

    def left(self, done: float) -> str:
        """Return the time that is left as text, now that `done` units are finished in all."""
        elapsed = time.perf_counter() - self.start_time
        units_left = self.total - done
        units_since_start = done - self.done_at_start
        return duration(elapsed * units_left / units_since_start)
