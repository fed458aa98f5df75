"""Show how far some work has come, as a bar on a terminal or as the time that is left in a log."""

import time
from collections.abc import Iterable
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress_bar(name: str, items: Iterable[Item] | None = None, **options: Any) -> "tqdm[Item]":
    """Return the one kind of progress bar that the project uses. `options` are tqdm's, such as `total`.

    The bar appears only on a terminal and only after a second, and it is erased when the work is done.
    """
    defaults: dict[str, Any] = {"disable": None, "delay": 1, "leave": False}
    bar: Any = tqdm(items, desc=name, **(defaults | options))
    return bar


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3_600)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.0f} s"


class Countdown:
    """Projects the pace of this process over the work that is left. `done` was done before it began."""

    def __init__(self, total: float, done: float = 0) -> None:
        self.total, self.before, self.began = total, done, time.perf_counter()

    def left(self, done: float) -> str:
        return duration((time.perf_counter() - self.began) * (self.total - done) / (done - self.before))
