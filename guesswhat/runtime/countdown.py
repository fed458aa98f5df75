"""How long a stage still has to go, for its log."""

import time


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
