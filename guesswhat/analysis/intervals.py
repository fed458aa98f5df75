"""Confidence intervals over seeds. They take a run's score to be normally distributed."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import fdtri, stdtrit


class Interval(NamedTuple):
    """An estimate. Where nothing bounds it, the bounds are infinite."""

    estimate: float
    low: float = -math.inf
    high: float = math.inf

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.high)


def _varies(values: Sequence[float]) -> bool:
    # Seeds that agree exactly, as they can on a few test games, measure no spread; they don't prove none.
    return max(values) - min(values) > 1e-9


def mean_interval(values: Sequence[float], tail: float = 0.025) -> Interval:
    """Return Student's interval for the mean. The truth lies beyond each end with probability `tail`."""
    mean = fmean(values)
    if not _varies(values):
        return Interval(mean)
    reach = float(stdtrit(len(values) - 1, 1 - tail)) * stdev(values) / math.sqrt(len(values))
    return Interval(mean, mean - reach, mean + reach)


def ratio_interval(above: Sequence[float], below: Sequence[float], tail: float = 0.025) -> Interval:
    """Return the interval for the geometric mean of the seeds' ratios."""
    logs = mean_interval([math.log(a / b) for a, b in zip(above, below, strict=True)], tail)
    return Interval(*(math.exp(value) if value < 700 else math.inf for value in logs))


def spread_ratio_interval(above: Sequence[float], below: Sequence[float], tail: float = 0.025) -> Interval:
    """Return the F interval for the ratio of two standard deviations."""
    if not (_varies(above) and _varies(below)):
        return Interval(math.nan)
    ratio = stdev(above) / stdev(below)
    low, high = (ratio / math.sqrt(fdtri(len(above) - 1, len(below) - 1, p)) for p in (1 - tail, tail))
    return Interval(ratio, low, high)
