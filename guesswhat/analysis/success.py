"""A method's scores over its seeds."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean

from guesswhat.storage.results import Run


def by_method(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Group the runs, keeping their order."""
    methods = defaultdict(list)
    for run in runs:
        methods[run.method].append(run)
    return dict(methods)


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
