"""Could a gain have another cause? Tables for a second Oracle, the rule against repeats, and luck."""

from math import comb
from statistics import fmean

from guesswhat.analysis.comparisons import Evidence
from guesswhat.analysis.luck import SPAN, luck
from guesswhat.analysis.published import title
from guesswhat.analysis.success import mean
from guesswhat.config.settings import SUPERVISED
from guesswhat.report.beyond import best_of_the_papers
from guesswhat.report.cells import Table, cell, spread, with_bounds
from guesswhat.report.stored import Stored


def oracles_table(stored: Stored, evidence: Evidence) -> Table:
    """Set each gain beside the same gain with the other Oracle."""
    rows = [
        ["Method", "Own Oracle %", "Other Oracle %", "Gain over", "Own", "Other (95% interval)", "Reading"]
    ]
    scores = "success", "other_oracle_success"
    for method, runs in stored.runs.items():
        row = [title(method), *(cell(mean([getattr(run, name) for run in runs])) for name in scores)]
        if method == SUPERVISED:
            rows.append([*row, "", "", "", ""])
            continue
        base = best_of_the_papers(stored) or SUPERVISED if method in stored.beyond else SUPERVISED
        own, other = (evidence.difference(name, method, base).interval for name in scores)
        if not own.bounded or own.low <= 0:
            reading = "no clear gain to test"
        elif other.estimate <= 0:
            reading = "the gain vanishes"
        elif other.low <= 0:
            reading = "cannot tell"
        else:
            reading = (
                "the gain carries over" if other.estimate > own.estimate / 2 else "most of the gain vanishes"
            )
        rows.append([*row, title(base), cell(own.estimate), with_bounds(*other), reading])
    return rows


def repeats_table(stored: Stored, evidence: Evidence) -> Table:
    """A lead that the rule against repeats takes away came from breaking greedy loops."""
    rows = [
        ["Method", "Games with a repeat %", "Test %", "With the rule %", "Minus REINFORCE, with the rule"]
    ]
    for method, runs in stored.runs.items():
        repeats = mean(evidence.measures.get("repeats", {}).get(method, []))
        lead = evidence.difference("no_repeats_success", method, "reinforce").interval
        row = [title(method), cell(repeats), cell(fmean(run.success for run in runs))]
        row.append(spread([run.no_repeats_success for run in runs]))
        rows.append([*row, "" if method == "reinforce" else with_bounds(*lead)])
    return rows


def luck_table(stored: Stored, evidence: Evidence) -> Table:
    """It has no rows unless some pretraining has three runs of REINFORCE."""
    rows = [
        [
            "Play",
            "Pretrainings",
            "Runs of each",
            "Sets of three",
            "Deviation",
            f"Three runs span {SPAN} or more, %",
        ]
    ]
    for play, measure in (("greedy", "success"), ("sampled", "sampled_success")):
        scores = evidence.measures.get(measure, {})
        entries = [scores[name] for name in ("reinforce", *stored.reruns) if name in scores]
        if found := luck(list(zip(*entries, strict=True))):
            counts = map(str, (found.pretrainings, found.runs, found.pretrainings * comb(found.runs, 3)))
            rows.append([play, *counts, cell(found.deviation), with_bounds(*found.share)])
    return rows
