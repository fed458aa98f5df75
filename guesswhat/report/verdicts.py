"""Gather the evidence for the claims, and word the verdicts."""

import math
import re
from collections import defaultdict

from guesswhat.analysis.claims import Claim, Comparison, Measures
from guesswhat.report.cells import Table, cell
from guesswhat.report.language import Language
from guesswhat.report.published import title
from guesswhat.report.stored import Stored


def gather(stored: Stored, language: Language) -> Measures:
    measures: dict[str, dict[str, list[float]]] = defaultdict(dict)
    # Times can be compared only if each is one run's own, on the same machine.
    one_machine = len({timing.device for timing in stored.rl_timings.values()}) == 1
    for method, runs in stored.runs.items():
        if method in stored.beyond:
            continue
        measures["success"][method] = [run.success for run in runs]
        timings = [timing for (own, _), timing in stored.rl_timings.items() if own == method]
        if one_machine and timings and all(timing.alone for timing in timings):
            measures["seconds"][method] = [timing.seconds for timing in timings]
        seeds = language.measures[method]
        for name in set.intersection(*map(set, seeds)):
            measures[name][method] = [own[name] for own in seeds]
    return measures


def evidence(comparison: Comparison) -> list[str]:
    """Return what was compared, the estimate, its interval, and what the claim needs."""
    _, interval, above, below, missing = comparison
    limits = [
        f"{word} {limit:g}" for word, limit in (("above", above), ("below", below)) if math.isfinite(limit)
    ]
    return [
        _titled(comparison.what),
        cell(interval.estimate),
        _titled(missing) or f"{cell(interval.low)} to {cell(interval.high)}",
        " and ".join(limits),
    ]


def _titled(text: str) -> str:
    return re.sub(r"\b(reinforce|single|parallel|dynamic)\b", lambda name: title(name[0]), text)


def claims_table(claims: list[Claim]) -> Table:
    rows = [["Claim", "Verdict", "Evidence", "Estimate", "Interval", "Needs"]]
    for claim in claims:
        statement = f"Our control: {claim.statement}" if claim.ours else claim.statement
        rows += [[statement, claim.verdict.value, *evidence(each)] for each in claim.comparisons]
    return rows
