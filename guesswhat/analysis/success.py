"""A method's scores over its seeds, and how far luck puts runs of one method apart."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from math import comb
from statistics import fmean, variance
from typing import NamedTuple

from guesswhat.analysis.intervals import Interval, share_interval
from guesswhat.analysis.published import SUCCESS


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
