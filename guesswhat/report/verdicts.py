"""Gather the evidence for the claims, and word the verdicts."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import stdev

from guesswhat.analysis.claims import Claim, Kind, worst
from guesswhat.analysis.comparisons import Comparison, Evidence, Verdict
from guesswhat.analysis.intervals import MOST_SEEDS
from guesswhat.report.cells import Figures, Table, bounds, cell, with_bounds
from guesswhat.report.language import Language
from guesswhat.report.stored import Stored

_SCORES = "success", "sampled_success", "other_oracle_success", "no_repeats_success", "questions"


def gather(stored: Stored, language: Language) -> Evidence:
    measures: dict[str, dict[str, list[float]]] = defaultdict(dict)
    # Times can be compared only if each is one run's own, and one seed's runs had the same kind of machine.
    machines = {(seed, timing.device) for (_, seed), timing in stored.rl_timings.items()}
    are_alike = len(machines) == len(dict(machines))
    for method, runs in stored.runs.items():
        for name in _SCORES:
            if None not in (scores := [getattr(run, name) for run in runs]):
                measures[name][method] = scores
        timings = [timing for (own, _), timing in stored.rl_timings.items() if own == method]
        if are_alike and timings and all(timing.alone for timing in timings):
            measures["seconds"][method] = [timing.seconds for timing in timings]
        seeds = language.measures[method]
        for name in set.intersection(*map(set, seeds)):
            measures[name][method] = [own[name] for own in seeds]
    return Evidence(dict(measures), highest={"words": stored.max_words, "questions": stored.max_questions})


def against_reinforce(claims: Sequence[Claim]) -> dict[str, Claim]:
    return {claim.pair[0]: claim for claim in claims if claim.pair and claim.pair[1] == "reinforce"}


def worded(claim: Claim, sampled: bool = False) -> str:
    verdict = worst(claim.sampled if sampled else claim.comparisons)
    return verdict.replace("published", "declared") if claim.has_own_gain else verdict.value


def estimate(comparison: Comparison) -> str:
    """Give the estimate with its interval, or with the reason why it has none."""
    if comparison.missing:
        value = cell(comparison.interval.estimate)
        return f"{value} ({comparison.missing})" if value else comparison.missing
    return with_bounds(*comparison.interval)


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


def level(comparison: Comparison) -> str:
    return f"{round(100 - 200 * comparison.tail, 1):g}"


def claims_table(claims: Sequence[Claim]) -> Table:
    """A row for each claim, for pages. Columns that would be empty are left out."""
    heading = ["Claim", "Verdict", "Evidence", "Replicates to settle it", "In sampled play"]
    rows = [
        [
            claim.statement,
            worded(claim),
            " ".join(map(evidence, claim.comparisons)),
            to_settle(claim),
            in_sampled_play(claim),
        ]
        for claim in claims
    ]
    kept = [column for column in range(len(heading)) if any(row[column] for row in rows)]
    return [[row[column] for column in kept] for row in (heading, *rows)]


def evidence(comparison: Comparison) -> str:
    gain = f"; the gain to rule out is {comparison.gain:.2f}" if comparison.gain else ""
    return f"{comparison.what}: {estimate(comparison)}. Needs to be {needs(comparison)}{gain}."


def in_sampled_play(claim: Claim) -> str:
    if not any(each.values for each in claim.sampled):
        return ""
    count = to_settle(claim, sampled=True)
    settle = f"; {count} replicates to settle it" if count else ""
    return f"{worded(claim, sampled=True)}: {', '.join(map(estimate, claim.sampled))}{settle}"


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
