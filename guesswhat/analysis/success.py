"""A method's scores over its seeds."""

from collections import defaultdict
from collections.abc import Sequence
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
