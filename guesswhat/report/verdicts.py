"""Gather the evidence for the claims, and word the verdicts."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import stdev

from guesswhat.evaluation.claims import Claim, Design, Kind, judge, worst
from guesswhat.evaluation.comparisons import Comparison, Evidence, Measures, Verdict
from guesswhat.evaluation.intervals import MOST_SEEDS
from guesswhat.report.cells import Figures, Link, Table, bounds, cell, with_bounds
from guesswhat.report.study import Study

_SCORES = "success", "sampled_success", "other_oracle_success", "no_repeats_success", "questions"


def gather(study: Study, more: Measures | None = None) -> Evidence:
    measures: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for method, runs in study.runs.items():
        for name in _SCORES:
            if None not in (scores := [getattr(run, name) for run in runs]):
                measures[name][method] = scores
    highest = {"words": study.max_words, "questions": study.max_questions}
    return Evidence({**measures, **(more or {})}, highest, study.settings.labels)


def judged(study: Study, evidence: Evidence) -> list[Claim]:
    """`report.methods` hides an entry's comparisons, but changes no interval."""
    declared = study.settings.comparisons or ()
    hidden = {*study.runs, *study.results.left_out} - study.shown.keys()
    design = Design(study.alike, study.papers, declared, study.tempering, study.questioners)
    return [claim for claim in judge(evidence, design) if claim.entry not in hidden]


def measured(claims: Sequence[Claim]) -> list[Claim]:
    return [claim for claim in claims if any(each.values for each in claim.comparisons)]


def against_reinforce(claims: Sequence[Claim]) -> dict[str, Claim]:
    return {claim.pair[0]: claim for claim in claims if claim.pair and claim.pair[1] == "reinforce"}


def gain_of(comparison: Comparison) -> str:
    return f"{'published ' * comparison.is_published}gain of {comparison.gain:.2f}"


def worded(claim: Claim, sampled: bool = False) -> Link:
    """A gain that is ruled out is given as its number."""
    comparisons = claim.sampled if sampled else claim.comparisons
    verdict = worst(comparisons)
    deciding = next(each for each in comparisons if each.verdict == verdict)
    return Link(verdict.replace("gain", gain_of(deciding)) if deciding.gain else verdict.value, claim.anchor)


def level(comparison: Comparison) -> str:
    return f"{round(100 - 200 * comparison.tail, 1):g}"


def with_interval(comparison: Comparison) -> Figures:
    return with_bounds(*comparison.interval, level(comparison))


def estimate(comparison: Comparison) -> str:
    """Give the estimate with its interval, or with the reason why it has none."""
    if comparison.missing:
        value = cell(comparison.interval.estimate)
        return f"{value} ({comparison.missing})" if value else comparison.missing
    return with_interval(comparison)


def needs(comparison: Comparison) -> str:
    limits = (("above", comparison.above), ("below", comparison.below))
    return " and ".join(f"{word} {limit:g}" for word, limit in limits if math.isfinite(limit))


def to_settle(claim: Claim, sampled: bool = False) -> str:
    """Give the seeds that a new study would need for all of an open claim's comparisons."""
    comparisons = claim.sampled if sampled else claim.comparisons
    counts = [count for each in comparisons if (count := each.seeds_to_settle)]
    if not counts or worst(comparisons) != Verdict.CANNOT_TELL or claim.kind == Kind.RERUN:
        return ""
    return Figures(
        f"about {max(counts)}" if max(counts) <= MOST_SEEDS else f"over {MOST_SEEDS:,}", seeds=max(counts)
    )


def evidence(claim: Claim) -> list[str]:
    """Return the sentences under a verdict."""
    found = []
    for each in claim.comparisons:
        gain = f", and is held against a {gain_of(each)}" if each.gain else ""
        found.append(f"{each.what}: {estimate(each)}. It needs to be {needs(each)}{gain}.")
    if count := to_settle(claim):
        found.append(f"It would take {count} replicates to settle it.")
    if any(each.values for each in claim.sampled):
        settle = f"; {count} replicates would settle it" if (count := to_settle(claim, sampled=True)) else ""
        estimates = ", ".join(map(estimate, claim.sampled))
        found.append(f"In sampled play, {worded(claim, sampled=True)}: {estimates}{settle}.")
    return found


def claims_for_paper(claims: Sequence[Claim]) -> Table:
    """A row for each comparison, but for those of REINFORCE with itself."""
    return [["Claim", "Verdict", "Measured", "Estimate"]] + [
        [*(("", "") if number else (claim.statement, worded(claim))), each.what, estimate(each)]
        for claim in measured(claims)
        if claim.kind != Kind.RERUN
        for number, each in enumerate(claim.comparisons)
    ]


def claims_for_programs(claims: Sequence[Claim]) -> Table:
    """A row for each comparison."""
    rows = [["Claim", "Verdict", "Evidence", "Estimate", "Interval", "Needs"]]
    rows[0] += ["Kind", "Level %", "Gain to rule out", "Seeds", "Deviation", "To settle"]
    rows[0] += [f"Sampled {name}" for name in ("verdict", "estimate", "interval", "deviation", "to settle")]
    for claim in claims:
        statement = f"Our control: {claim.statement}" if claim.kind == Kind.CONTROL else claim.statement
        for number, each in enumerate(claim.comparisons):
            row = [statement, worded(claim), each.what, *_numbers(each), needs(each)]
            row += [claim.kind.value, level(each)]
            row += [cell(each.gain), str(len(each.values)), _deviation(each), to_settle(claim)]
            if claim.sampled:
                own = claim.sampled[number]
                row += [worded(claim, sampled=True), *_numbers(own), _deviation(own), to_settle(claim, True)]
            rows.append(row + [""] * (len(rows[0]) - len(row)))
    return rows


def _numbers(comparison: Comparison) -> tuple[str, str]:
    interval = comparison.interval
    return cell(interval.estimate), comparison.missing or bounds(interval.low, interval.high)


def _deviation(comparison: Comparison) -> str:
    return cell(stdev(comparison.values)) if comparison.values[1:] and not comparison.is_ratio else ""
