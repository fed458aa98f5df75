"""The paper's claims and our two controls, judged from each seed's measures.

At one seed all methods train on the same games, so a comparison is the mean of the seeds' differences. Each
gets an equal share of `ERROR` (Bonferroni). For any true value just one of "holds" and "does not hold" is
wrong, so each end of an interval may spend the whole share. A claim of "comparable" can be wrongly refuted
from both sides, and takes two shares.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean
from typing import NamedTuple

from guesswhat.analysis.intervals import Interval, mean_interval, ratio_interval, spread_ratio_interval
from guesswhat.config.settings import SUPERVISED, MethodSettings, ParallelSettings, SingleSettings

ERROR, SHARES = 0.05, 16
TAIL = ERROR / SHARES
COMPARABLE = 2.0  # points of success: half the gain that the paper reports for Parallel-TPG
NO_MORE = 1.1  # times the training time

TPG = ("single", "parallel", "dynamic")
EQUAL_BUDGET, GUESSER_ALONE = "REINFORCE with as many games", "REINFORCE with QGen frozen"

Measures = Mapping[str, Mapping[str, Sequence[float]]]
"""By measure and then by method, a value for each seed. The supervised agent has one."""


class Verdict(StrEnum):
    HOLDS = "holds"
    DOES_NOT_HOLD = "does not hold"
    CANNOT_TELL = "cannot tell"


class Comparison(NamedTuple):
    """Holds if the truth is between `above` and `below`."""

    what: str
    interval: Interval
    above: float = -math.inf
    below: float = math.inf
    missing: str = ""  # why there is no interval

    @property
    def verdict(self) -> Verdict:
        if not self.interval.bounded:
            return Verdict.CANNOT_TELL
        if self.above < self.interval.low and self.interval.high < self.below:
            return Verdict.HOLDS
        if self.interval.high <= self.above or self.below <= self.interval.low:
            return Verdict.DOES_NOT_HOLD
        return Verdict.CANNOT_TELL


class Claim(NamedTuple):
    key: str
    statement: str
    comparisons: list[Comparison]
    ours: bool = False  # a control, not the paper's claim

    @property
    def verdict(self) -> Verdict:
        verdicts = {comparison.verdict for comparison in self.comparisons}
        return next(v for v in (Verdict.DOES_NOT_HOLD, Verdict.CANNOT_TELL, Verdict.HOLDS) if v in verdicts)


def find_controls(methods: Mapping[str, MethodSettings]) -> dict[str, str]:
    """Return the entries that serve as the controls. Their settings tell, whatever their names.

    A control must be tuned as the method that it is compared with.
    """
    parallel, reinforce, controls = methods.get("parallel"), methods.get("reinforce"), {}
    for name, method in reversed(list(methods.items())):
        if method.is_beyond_paper:
            continue
        if isinstance(method, SingleSettings) and method.tau == 1 and method.freeze == "qgen":
            if method.rl == (reinforce and reinforce.rl):
                controls[GUESSER_ALONE] = name
        elif isinstance(method, ParallelSettings) and isinstance(parallel, ParallelSettings):
            untempered = method.taus == [1] * len(parallel.taus)
            if (
                untempered
                and name != "parallel"
                and (method.freeze, method.rl) == (parallel.freeze, parallel.rl)
            ):
                controls[EQUAL_BUDGET] = name
    return controls


@dataclass(frozen=True)
class _Evidence:
    measures: Measures
    controls: Mapping[str, str]

    def _lacks(self, measure: str, methods: Sequence[str]) -> str:
        for method in methods:
            name = self.controls.get(method, method)
            if name not in self.measures["success"]:
                return f"{method} was not run"
            if name not in self.measures[measure]:
                return f"this could not be measured for {method}"
        return ""

    def _compared(self, what: str, interval: Interval, above: float, below: float) -> Comparison:
        seeds = max(map(len, self.measures["success"].values()))
        missing = "" if interval.bounded else "one seed" if seeds == 1 else "the seeds do not differ"
        return Comparison(what, interval, above, below, missing)

    def contrast(
        self, what: str, measure: str, weights: Mapping[str, float], above: float = 0, below: float = math.inf
    ) -> Comparison:
        """Compare the weighted sum of the methods' values, seed by seed."""
        if missing := self._lacks(measure, list(weights)):
            return Comparison(what, Interval(math.nan), above, below, missing)
        values = {name: self.measures[measure][self.controls.get(name, name)] for name in weights}
        sums = [
            sum(weights[name] * own[0 if name == SUPERVISED else seed] for name, own in values.items())
            for seed in range(max(map(len, values.values())))
        ]
        return self._compared(what, mean_interval(sums, TAIL), above, below)

    def ratio(self, what: str, measure: str, methods: tuple[str, str], below: float) -> Comparison:
        """Compare two methods' times, or their spreads of success."""
        if missing := self._lacks(measure, methods):
            return Comparison(what, Interval(math.nan), below=below, missing=missing)
        first, second = (self.measures[measure][method] for method in methods)
        interval = (ratio_interval if measure == "seconds" else spread_ratio_interval)(first, second, TAIL)
        return self._compared(what, interval, -math.inf, below)


def judge(measures: Measures, controls: Mapping[str, str]) -> list[Claim]:
    evidence = _Evidence(measures, controls)

    def beats(first: str, second: str, above: float = 0, below: float = math.inf) -> Comparison:
        what = f"Success of {first} minus {second}, points"
        return evidence.contrast(what, "success", {first: 1, second: -1}, above, below)

    def tpg_exceeds(measure: str, what: str) -> Comparison:
        weights = dict.fromkeys(TPG, 1 / len(TPG)) | {"reinforce": -1}
        return evidence.contrast(f"{what}: the mean of the three TPGs minus reinforce", measure, weights)

    rl = evidence.contrast(
        "Mean success of the paper's four methods minus supervised, points",
        "success",
        dict.fromkeys(("reinforce", *TPG), 1 / 4) | {SUPERVISED: -1},
    )
    steadier = evidence.ratio(
        "Spread of success over seeds, parallel over single", "success", ("parallel", "single"), 1
    )
    cost = evidence.ratio(
        "Training time, dynamic over reinforce", "seconds", ("dynamic", "reinforce"), NO_MORE
    )
    varied = [
        tpg_exceeds("question_diversity", "Distinct questions, %"),
        tpg_exceeds("lexical_diversity", "Distinct words, %"),
    ]
    share = evidence.contrast(
        "Half of reinforce's gain minus the gain with QGen frozen, points",
        "success",
        {"reinforce": 0.5, GUESSER_ALONE: -1, SUPERVISED: 0.5},
    )
    return [
        Claim("rl", "RL beats supervised learning", [rl]),
        Claim(
            "single",
            "Single-TPG is comparable to REINFORCE",
            [beats("single", "reinforce", -COMPARABLE, COMPARABLE)],
        ),
        Claim("parallel", "Parallel-TPG beats REINFORCE", [beats("parallel", "reinforce")]),
        Claim("dynamic", "Dynamic-TPG beats REINFORCE", [beats("dynamic", "reinforce")]),
        Claim(
            "best", "Dynamic-TPG is best", [beats("dynamic", m) for m in ("reinforce", "single", "parallel")]
        ),
        Claim("steadier", "Parallel-TPG is steadier across seeds than Single-TPG", [steadier]),
        Claim("cost", "Dynamic-TPG costs no more than REINFORCE", [cost]),
        Claim("longer", "TPG asks longer questions", [tpg_exceeds("words", "Words a question")]),
        Claim("varied", "TPG asks more varied questions", varied),
        Claim(
            "category",
            "TPG goes from coarse to fine in category, more than REINFORCE",
            [tpg_exceeds("narrows_category", "Games that narrow the category, %")],
        ),
        Claim(
            "position",
            "TPG goes from coarse to fine in position, more than REINFORCE",
            [tpg_exceeds("narrows_position", "Games that narrow the position, %")],
        ),
        Claim(
            "budget",
            "Parallel-TPG beats REINFORCE given as many games",
            [beats("parallel", EQUAL_BUDGET)],
            True,
        ),
        Claim("guesser", "The Guesser alone makes less than half of RL's gain", [share], True),
    ]


def gains(measures: Measures, controls: Mapping[str, str]) -> tuple[float, float] | None:
    """Return the points that the Guesser alone gains over the supervised agent, and those of REINFORCE."""
    success = measures["success"]
    if GUESSER_ALONE not in controls or "reinforce" not in success:
        return None
    before = success[SUPERVISED][0]
    return fmean(success[controls[GUESSER_ALONE]]) - before, fmean(success["reinforce"]) - before
