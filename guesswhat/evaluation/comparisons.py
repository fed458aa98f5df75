"""Compare methods seed by seed, and turn the confidence interval into a verdict.

At one seed, all methods start from the same pretrained models and train on the same games, so their scores
are paired. A comparison therefore makes one value for each seed, such as a difference in success, and takes
Student's t interval for the mean of those values. That is a paired t test. Pairing removes the variance that
a good or a bad pretraining adds to all methods alike.

`Evidence` holds a study's scores and makes each `Comparison`. claims.py decides which comparisons to make.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import fmean, median

from guesswhat.config.titles import title
from guesswhat.evaluation.intervals import TAIL, Interval, mean_interval, seeds_to_detect

Measures = Mapping[str, Mapping[str, Sequence[float]]]
"""A value for each seed, by measure and then by method: `measures["success"]["reinforce"]`."""

_LARGEST_EXPONENT = 700  # math.exp overflows a little above this


class Verdict(StrEnum):
    """What a confidence interval says about a claim, in order from the worst for the claim to the best.

    A claim needs the true mean to lie in some range, usually above zero. It may also name a *gain*: the size
    that the effect is said to have. An interval wholly below the gain rules the gain out.
    """

    DOES_NOT_HOLD = "does not hold"  # the interval lies wholly outside the range
    RULED_OUT = "gain ruled out"  # the effect is not significant, and it is smaller than the gain
    CANNOT_TELL = "cannot tell"  # the interval allows both answers, or there is no interval
    SMALLER = "holds, but gain ruled out"  # the effect is significant, but it is smaller than the gain
    HOLDS = "holds"  # the interval lies wholly inside the range


@dataclass(frozen=True)
class Comparison:
    """The hypothesis that the true mean of `values` lies between `above` and `below`.

    With the default limits, this tests for superiority. A negative `above` tests for non-inferiority, and a
    limit on each side of zero tests for equivalence.
    """

    description: str  # what the values measure, in words for the report
    values: Sequence[float] = ()  # one for each seed
    limits: tuple[float, float] = (-math.inf, math.inf)  # the possible means; the interval is clipped to them
    above: float = 0.0
    below: float = math.inf
    gain: float | None = None  # the size that is claimed for the effect
    is_published: bool = False  # whether `gain` is the figure that the paper reports for this comparison
    tail: float = TAIL  # the probability that the truth lies beyond one end of the interval
    is_ratio: bool = False  # if so, `values` are logarithms, while the interval and `below` are ratios
    why_no_values: str = ""  # if `values` is empty, the reason, such as "REINFORCE was not run"

    @property
    def interval(self) -> Interval:
        """The mean with its confidence interval. For ratios, that is the geometric mean."""
        if not self.values:
            return Interval(math.nan)
        interval = mean_interval(self.values, self.tail, self.limits)
        if self.is_ratio:
            return Interval(_exp(interval.estimate), _exp(interval.low), _exp(interval.high))
        return interval

    @property
    def why_no_interval(self) -> str:
        """The reason why there is no confidence interval. It is empty if there is an interval."""
        if self.why_no_values:
            return self.why_no_values
        if self.interval.bounded:
            return ""
        return "one seed" if len(self.values) == 1 else "the seeds do not differ"

    @property
    def verdict(self) -> Verdict:
        """Where the interval lies, relative to the range that the hypothesis needs and to the gain."""
        interval = self.interval
        if not interval.bounded:
            return Verdict.CANNOT_TELL
        if interval.high <= self.above or self.below <= interval.low:
            return Verdict.DOES_NOT_HOLD
        is_gain_ruled_out = self.gain is not None and interval.high < self.gain
        if self.above < interval.low and interval.high < self.below:
            return Verdict.SMALLER if is_gain_ruled_out else Verdict.HOLDS
        return Verdict.RULED_OUT if is_gain_ruled_out else Verdict.CANNOT_TELL

    @property
    def seeds_to_settle(self) -> float | None:
        """How many seeds a new study needs for 80% power, if the present estimate is the true mean.

        It is None if the comparison has a verdict already, or has no interval to plan with.
        """
        if self.verdict != Verdict.CANNOT_TELL or not self.interval.bounded:
            return None
        estimate = fmean(self.values)
        boundaries = [math.log(self.below)] if self.is_ratio else [self.above, self.below]
        # The effect to detect is the distance to the nearest boundary, which the interval must exclude.
        effect = min(abs(boundary - estimate) for boundary in boundaries)
        # Ruling out the gain is a verdict too. If the gain is farther away, that verdict takes fewer seeds.
        if self.gain is not None:
            effect = max(effect, self.gain - estimate)
        # The present number of seeds gave no verdict, so never advise that number or fewer.
        return max(len(self.values) + 1, seeds_to_detect(self.values, effect, self.tail))


def _exp(logarithm: float) -> float:
    return math.exp(logarithm) if logarithm < _LARGEST_EXPONENT else math.inf


@dataclass(frozen=True)
class Evidence:
    """A study's measurements, from which comparisons are made.

    A missing measurement is no error. It gives a `Comparison` with no values, which says what is missing.
    """

    measures: Measures
    highest: Mapping[str, float]  # the highest possible value of each measure that is not in percent
    labels: Mapping[str, str] | None = None  # the user's display names for methods, from `report.labels`

    def title(self, method: str) -> str:
        return title(method, self.labels)

    def contrast(self, description: str, measure: str, weights: Mapping[str, float]) -> Comparison:
        """Test whether a linear contrast, which is a weighted sum of the methods' values, is above zero."""
        reason = self._why_missing(measure, weights)
        if reason:
            return Comparison(description, why_no_values=reason)
        scores = self.measures[measure]
        seed_count = len(scores[next(iter(weights))])  # every method has the same seeds, in the same order
        values = []
        for seed in range(seed_count):
            values.append(sum(weight * scores[method][seed] for method, weight in weights.items()))

        # Every score lies between 0 and `highest_score`, which bounds the weighted sum on both sides.
        highest_score = self.highest.get(measure, 100)
        lowest = highest_score * sum(min(weight, 0) for weight in weights.values())
        highest = highest_score * sum(max(weight, 0) for weight in weights.values())
        return Comparison(description, values, limits=(lowest, highest))

    def difference(self, measure: str, method: str, against: str) -> Comparison:
        """Test whether `method` wins more than `against`, by the measure `success` or `sampled_success`."""
        description = f"Success of {self.title(method)} minus that of {self.title(against)}, in points"
        return self.contrast(description, measure, {method: 1, against: -1})

    def steadier(self, measure: str, method: str, against: str) -> Comparison:
        """Test whether `method` varies less from seed to seed than `against`.

        As in the Brown-Forsythe test, this compares each run's absolute deviation from its method's median.
        One collapsed run sways those deviations less than it sways a variance.
        """
        sides = f"of {self.title(against)} minus that of {self.title(method)}"
        description = f"The spread between seeds (a run's distance from the median) {sides}, in points"
        reason = self._why_missing(measure, (method, against))
        if reason:
            return Comparison(description, why_no_values=reason)
        deviations = {}
        for name in (method, against):
            scores = self.measures[measure][name]
            deviations[name] = [abs(score - median(scores)) for score in scores]
        with_deviations = replace(self, measures={**self.measures, measure: deviations})
        return with_deviations.contrast(description, measure, {against: 1, method: -1})

    def time_ratio(self, method: str, against: str, below: float) -> Comparison:
        """Test whether `method` trains in less than `below` times the time of `against`."""
        reason = self._why_missing("seconds", (method, against))
        log_ratios = []
        if not reason:
            seconds = self.measures["seconds"]
            for time, other_time in zip(seconds[method], seconds[against], strict=True):
                log_ratios.append(math.log(time / other_time))
        description = f"Training time of {self.title(method)} divided by that of {self.title(against)}"
        return Comparison(
            description, log_ratios, above=-math.inf, below=below, is_ratio=True, why_no_values=reason
        )

    def _why_missing(self, measure: str, methods: Iterable[str]) -> str:
        """Return why one of the methods has no values of this measure, or an empty string if all have."""
        for method in methods:
            if method not in self.measures["success"]:
                return f"{self.title(method)} was not run"
            if method not in self.measures.get(measure, {}):
                return f"this could not be measured for {self.title(method)}"
        return ""
