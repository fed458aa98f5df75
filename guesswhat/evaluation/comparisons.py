"""Compare methods seed by seed, and give a verdict.

At one seed all methods start from the same models and train on the same games. So every comparison makes one
value for each seed, such as a difference in success, and takes Student's interval for the mean of those.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import fmean, median

from guesswhat.config.titles import title
from guesswhat.evaluation.intervals import TAIL, Interval, mean_interval, seeds_to_detect

Measures = Mapping[str, Mapping[str, Sequence[float]]]
"""By measure and then by method, a value for each seed."""


class Verdict(StrEnum):
    """From the worst for a claim to the best."""

    DOES_NOT_HOLD = "does not hold"
    RULED_OUT = "gain ruled out"
    CANNOT_TELL = "cannot tell"
    SMALLER = "holds, but gain ruled out"
    HOLDS = "holds"


@dataclass(frozen=True)
class Comparison:
    """Holds if the true mean of `values` is between `above` and `below`."""

    what: str
    values: Sequence[float] = ()  # for each seed; of a ratio, its logarithm
    limits: tuple[float, float] = (-math.inf, math.inf)  # what the true mean can be
    above: float = 0.0
    below: float = math.inf
    gain: float | None = None  # the size that is claimed for it
    is_published: bool = False  # whether the paper reports that very gain
    tail: float = TAIL  # the chance that the truth lies beyond one end of the interval
    is_ratio: bool = False
    lacking: str = ""  # why there are no values

    @property
    def interval(self) -> Interval:
        if not self.values:
            return Interval(math.nan)
        interval = mean_interval(self.values, self.tail, self.limits)
        return (
            Interval(*(math.exp(x) if x < 700 else math.inf for x in interval)) if self.is_ratio else interval
        )

    @property
    def missing(self) -> str:
        """Why there is no interval."""
        if self.lacking or self.interval.bounded:
            return self.lacking
        return "one seed" if len(self.values) == 1 else "the seeds do not differ"

    @property
    def verdict(self) -> Verdict:
        interval = self.interval
        if not interval.bounded:
            return Verdict.CANNOT_TELL
        if interval.high <= self.above or self.below <= interval.low:
            return Verdict.DOES_NOT_HOLD
        is_smaller = self.gain is not None and interval.high < self.gain
        if self.above < interval.low and interval.high < self.below:
            return Verdict.SMALLER if is_smaller else Verdict.HOLDS
        return Verdict.RULED_OUT if is_smaller else Verdict.CANNOT_TELL

    @property
    def seeds_to_settle(self) -> float | None:
        """How many seeds would most likely give an open comparison a verdict, if its estimate is right."""
        if self.verdict != Verdict.CANNOT_TELL or not self.interval.bounded:
            return None
        mean = fmean(self.values)
        edges = [math.log(self.below)] if self.is_ratio else [self.above, self.below]
        distance = min(abs(edge - mean) for edge in edges)
        if self.gain is not None:  # ruling that out is a verdict too
            distance = max(distance, self.gain - mean)
        return max(len(self.values) + 1, seeds_to_detect(self.values, distance, self.tail))


@dataclass(frozen=True)
class Evidence:
    measures: Measures
    highest: Mapping[str, float]  # what a measure can reach, unless it is in percent
    labels: Mapping[str, str] | None = None

    def title(self, method: str) -> str:
        return title(method, self.labels)

    def contrast(self, what: str, measure: str, weights: Mapping[str, float]) -> Comparison:
        """Ask whether the weighted sum of the methods' values is above 0."""
        if lacking := self._lacking(measure, list(weights)):
            return Comparison(what, lacking=lacking)
        seeds = zip(*(self.measures[measure][name] for name in weights), strict=True)
        values = [
            sum(weight * value for weight, value in zip(weights.values(), own, strict=True)) for own in seeds
        ]
        top = self.highest.get(measure, 100)
        low, high = (top * sum(end(weight, 0) for weight in weights.values()) for end in (min, max))
        return Comparison(what, values, (low, high))

    def difference(self, measure: str, method: str, against: str) -> Comparison:
        what = f"Success of {self.title(method)} minus {self.title(against)}, points"
        return self.contrast(what, measure, {method: 1, against: -1})

    def steadier(self, measure: str, method: str, against: str) -> Comparison:
        """Compare distances from each method's median, which one collapsed run sways less than a variance."""
        between = f"{self.title(against)} minus {self.title(method)}"
        what = f"A run's distance from its method's median: {between}, points"
        if lacking := self._lacking(measure, (method, against)):
            return Comparison(what, lacking=lacking)
        own = {name: self.measures[measure][name] for name in (method, against)}
        distances = {name: [abs(value - median(values)) for value in values] for name, values in own.items()}
        among = replace(self, measures={**self.measures, measure: distances})
        return among.contrast(what, measure, {against: 1, method: -1})

    def time_ratio(self, method: str, against: str, below: float) -> Comparison:
        what = f"Training time, {self.title(method)} over {self.title(against)}"
        lacking, seconds = self._lacking("seconds", (method, against)), self.measures.get("seconds", {})
        logs = (
            []
            if lacking
            else [math.log(a / b) for a, b in zip(seconds[method], seconds[against], strict=True)]
        )
        return Comparison(what, logs, above=-math.inf, below=below, is_ratio=True, lacking=lacking)

    def _lacking(self, measure: str, methods: Sequence[str]) -> str:
        for name in methods:
            if name not in self.measures["success"]:
                return f"{self.title(name)} was not run"
            if name not in self.measures.get(measure, {}):
                return f"this could not be measured for {self.title(name)}"
        return ""
