"""Confidence intervals. docs/report.md tells how well those over seeds cover when runs can collapse.

A method's scores over its seeds, and how far luck puts runs of one method apart.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import accumulate
from math import comb
from statistics import fmean, stdev, variance
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, chdtri, stdtrit

from guesswhat.data.published import SUCCESS

TAIL = 0.025  # of a 95% interval
POWER, MOST_SEEDS = 0.8, 1000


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


def mean_interval(
    values: Sequence[float], tail: float = TAIL, limits: tuple[float, float] = (-math.inf, math.inf)
) -> Interval:
    """Return Student's interval for the mean, cut to the `limits` of what the mean can be.

    The truth lies beyond each end with probability `tail`.
    """
    mean = fmean(values)
    if not _varies(values):
        return Interval(mean)
    reach = float(stdtrit(len(values) - 1, 1 - tail)) * stdev(values) / math.sqrt(len(values))
    return Interval(mean, max(limits[0], mean - reach), min(limits[1], mean + reach))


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
    pull = float(stdtrit(len(games) - 1, 1 - TAIL)) ** 2 / count
    centre, reach = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return max(0.0, 100 * (centre - reach) / (1 + pull)), min(100.0, 100 * (centre + reach) / (1 + pull))


def share_interval(hits: float, trials: int) -> Interval:
    """Return Clopper and Pearson's 95% interval for a share, in percent."""
    low = float(betaincinv(hits, trials - hits + 1, TAIL)) if hits > 0 else 0.0
    high = float(betaincinv(hits + 1, trials - hits, 1 - TAIL)) if hits < trials else 1.0
    return Interval(100 * hits / trials, 100 * low, 100 * high)


def seeds_to_detect(values: Sequence[float], distance: float, tail: float) -> float:
    """Return the seeds whose interval has the chance POWER of excluding a point so far from the true mean.

    A few `values` often spread less than the next ones will, so this plans with the upper confidence limit of
    their deviation, at the level POWER. Beyond MOST_SEEDS the answer is infinite.
    """
    seeds, freedom = np.arange(2, MOST_SEEDS + 1), len(values) - 1
    deviation = stdev(values) * math.sqrt(freedom / chdtri(freedom, POWER))
    reach = (stdtrit(seeds - 1, 1 - tail) + stdtrit(seeds - 1, POWER)) * deviation / np.sqrt(seeds)
    return int(enough[0]) if len(enough := seeds[reach <= distance]) else math.inf


def mean(values: Sequence[float | None]) -> float | None:
    """Return the mean of the values that were measured."""
    measured = [value for value in values if value is not None]
    return fmean(measured) if measured else None


def games_to_match(curves: Sequence[Sequence[tuple[int, float]]], mark: float) -> int | None:
    """Return the first count of training games at which the seeds' mean success reaches `mark`.

    A curve is a seed's pairs of games and validation success. A run is kept at its best, and so was the run
    behind the mark, so each seed counts with its best success so far.
    """
    so_far = [accumulate((success for _, success in curve), max) for curve in curves]
    points = zip(curves[0], *so_far, strict=True)
    return next((games for (games, _), *successes in points if fmean(successes) >= mark), None)


# The authors' code never tempers, so their REINFORCE, Single and Dynamic are three runs of one method.
SPAN = round(SUCCESS["dynamic"] - SUCCESS["reinforce"], 2)


class Luck(NamedTuple):
    pretrainings: int
    runs: int  # from each
    deviation: float  # of the runs from one pretraining
    share: Interval  # of the sets of three runs that span SPAN or more, in percent


def luck(pretrainings: Sequence[Sequence[float]]) -> Luck | None:
    """Each pretraining has the success of its runs. It takes two or more, with three or more each."""
    if len(pretrainings) < 2 or len(pretrainings[0]) < 3:
        return None
    shares = [_share_of_wide_triples(sorted(runs)) for runs in pretrainings]
    share = share_interval(sum(shares), len(shares))
    return Luck(len(pretrainings), len(pretrainings[0]), fmean(map(variance, pretrainings)) ** 0.5, share)


def _share_of_wide_triples(ascending: list[float]) -> float:
    near = (bisect_left(ascending, low + SPAN) - place - 1 for place, low in enumerate(ascending))
    return 1 - sum(comb(count, 2) for count in near) / comb(len(ascending), 3)
