"""Confidence intervals, and the power calculation that tells how many seeds a study needs.

The report takes `mean_interval` over seeds, to compare methods. `guesswhat.score` takes `success_interval`
over test games, to describe one agent. Its *success* is the percentage of games that it wins.
docs/report.md tells how often the intervals over seeds cover the true mean if some training runs collapse.

A *tail* is the probability that the truth lies beyond one given end of an interval. A two-sided 95% interval
has two tails of 0.025.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
from scipy import special  # scipy.stats has the same quantiles, but is much slower to import

TAIL = 0.025  # one tail of a two-sided 95% interval
POWER = 0.8  # the probability with which a planned study should reach a verdict
MOST_SEEDS = 1000  # the power calculation looks no further
_ROUNDING_ERROR = 1e-9  # values that differ by no more than this count as equal
_NO_VARIANCE = 1e-12  # a variance up to this counts as zero


class Interval(NamedTuple):
    """An estimate with its confidence limits. The limits are infinite if the data gives no interval."""

    estimate: float
    low: float = -math.inf
    high: float = math.inf

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.high)


def mean(values: Sequence[float | None]) -> float | None:
    """Return the mean of the values that are not None, or None if there is no such value."""
    measured = [value for value in values if value is not None]
    return fmean(measured) if measured else None


def mean_interval(
    values: Sequence[float], tail: float = TAIL, limits: tuple[float, float] = (-math.inf, math.inf)
) -> Interval:
    """Return Student's t interval for the mean: the sample mean, plus or minus t standard errors.

    The interval is clipped to `limits`, which are the lowest and the highest value that the mean can have.

    A single value gives no interval. Nor do values that are all equal, which can happen by chance if there
    are few test games. Their standard error is zero, and an interval of no width would claim certainty.
    """
    estimate = fmean(values)
    if max(values) - min(values) <= _ROUNDING_ERROR:
        return Interval(estimate)
    t = float(special.stdtrit(len(values) - 1, 1 - tail))  # a quantile of Student's t distribution
    half_width = t * stdev(values) / math.sqrt(len(values))
    lowest, highest = limits
    return Interval(estimate, max(lowest, estimate - half_width), min(highest, estimate + half_width))


def success_interval(won: Sequence[bool], pictures: Sequence[Hashable]) -> tuple[float, float]:
    """Return the 95% Wilson score interval for one agent's success, in percent.

    `won` and `pictures` have an item for each game. Games on one picture tend to be won or lost together, so
    the pictures are treated as clusters: the interval uses the effective number of games, and a t quantile
    whose degrees of freedom come from the number of pictures.
    """
    success = fmean(won)
    picture_count = len(set(pictures))
    if picture_count < 2:
        return 0.0, 100.0
    t = float(special.stdtrit(picture_count - 1, 1 - TAIL))
    # This is z^2 / n in Wilson's formula. The larger it is, the more the interval is pulled toward 50%.
    shrinkage = t**2 / _effective_games(won, pictures)
    centre = success + shrinkage / 2
    half_width = math.sqrt(shrinkage * success * (1 - success) + shrinkage**2 / 4)
    low = 100 * (centre - half_width) / (1 + shrinkage)
    high = 100 * (centre + half_width) / (1 + shrinkage)
    return max(0.0, low), min(100.0, high)


def _effective_games(won: Sequence[bool], pictures: Sequence[Hashable]) -> float:
    """Return the effective sample size: how many independent games would measure success as precisely.

    The variance of the success is the cluster-robust estimate, with a cluster for each picture. Where that
    variance is zero, as when every game is won, each picture counts as one game.
    """
    success = fmean(won)
    games_of = Counter(pictures)  # by picture
    wins_of = Counter(picture for picture, is_won in zip(pictures, won, strict=True) if is_won)
    squared_residuals = sum((wins_of[picture] - success * count) ** 2 for picture, count in games_of.items())
    picture_count = len(games_of)
    variance = squared_residuals * picture_count / (picture_count - 1) / len(won) ** 2
    if variance <= _NO_VARIANCE:
        return picture_count
    # n independent games would have the variance p (1 - p) / n. Solve that for n.
    return min(len(won), success * (1 - success) / variance)


def seeds_to_detect(values: Sequence[float], effect: float, tail: float) -> float:
    """Return how many seeds a t test needs to detect `effect` with the probability POWER.

    `values` come from a pilot study, and `effect` is the distance between their true mean and the point that
    the interval should exclude. The result is infinite if MOST_SEEDS are not enough.

    A small pilot often underestimates the standard deviation. The calculation therefore uses the upper
    confidence limit of the standard deviation, at the level POWER, from the chi-squared distribution.
    """
    degrees_of_freedom = len(values) - 1
    chi_squared = special.chdtri(degrees_of_freedom, POWER)  # the quantile at 1 - POWER
    upper_stdev = stdev(values) * math.sqrt(degrees_of_freedom / chi_squared)

    # Try every number of seeds at once, and take the smallest that is enough.
    seeds = np.arange(2, MOST_SEEDS + 1)
    t_for_level = special.stdtrit(seeds - 1, 1 - tail)
    t_for_power = special.stdtrit(seeds - 1, POWER)
    smallest_detectable_effect = (t_for_level + t_for_power) * upper_stdev / np.sqrt(seeds)
    enough = seeds[smallest_detectable_effect <= effect]
    return int(enough[0]) if len(enough) else math.inf
