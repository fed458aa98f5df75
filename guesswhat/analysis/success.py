"""A method's success over its seeds."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from guesswhat.results import Run


class Success(NamedTuple):
    seeds: int
    test: float
    spread: float | None  # the standard deviation of `test` over seeds; one seed has none
    valid: float
    questions: float


def by_method(runs: Sequence[Run]) -> dict[str, Success]:
    """Return each method's means, in the order of the runs."""
    methods = {}
    for method in dict.fromkeys(run.method for run in runs):
        own = [run for run in runs if run.method == method]
        methods[method] = Success(
            seeds=len(own),
            test=fmean(run.success for run in own),
            spread=stdev(run.success for run in own) if len(own) > 1 else None,
            valid=fmean(run.valid_success for run in own),
            questions=fmean(run.questions for run in own),
        )
    return methods
