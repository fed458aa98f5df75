"""Confidence intervals. Those over seeds take a run's score to be normally distributed."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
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


def success_interval(won: Sequence[bool], pictures: Sequence[Hashable]) -> tuple[float, float]:
    """Return Wilson's 95% interval for one agent's success, in percent.

    Games on one picture tend to go alike, so they count for fewer: as many independent games as would give
    the variance that is seen between pictures.
    """
    share, games = fmean(won), Counter(pictures)
    if len(games) < 2:
        return 0.0, 100.0
    wins = Counter(picture for picture, is_won in zip(pictures, won, strict=True) if is_won)
    squares = sum((wins[picture] - share * count) ** 2 for picture, count in games.items())
    variance = squares * len(games) / (len(games) - 1) / len(won) ** 2
    count = min(len(won), share * (1 - share) / variance) if variance > 1e-12 else len(games)
    pull = float(stdtrit(len(games) - 1, 0.975)) ** 2 / count
    centre, reach = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return max(0.0, 100 * (centre - reach) / (1 + pull)), min(100.0, 100 * (centre + reach) / (1 + pull))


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
