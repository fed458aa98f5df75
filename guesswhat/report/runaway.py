"""Mark the methods whose entropy ran away in training, and say why it does."""

from collections import defaultdict

from guesswhat.analysis.entropy import Runaway, find_runaway, likely_cause
from guesswhat.analysis.published import title
from guesswhat.report.cells import Table
from guesswhat.report.stored import Stored


def _runaways(stored: Stored) -> dict[str, list[Runaway]]:
    found = defaultdict(list)
    for (method, _), curve in stored.rl.items():
        if runaway := find_runaway(curve.epochs):
            found[method].append(runaway)
    return dict(found)


def _counts(stored: Stored) -> dict[str, str]:
    return {
        method: f"{len(runaways)} of {len(stored.runs[method])} runs"
        for method, runaways in _runaways(stored).items()
    }


def with_warnings(table: Table, methods: list[str], stored: Stored) -> Table:
    """Add a column of warnings, if any is due. The table's last rows are those of `methods`."""
    counts = _counts(stored)
    if not counts.keys() & set(methods):
        return table
    warnings = [f"entropy ran away in {counts[method]}" if method in counts else "" for method in methods]
    column = ["Warning", *[""] * (len(table) - 1 - len(methods)), *warnings]
    return [[*row, cell] for row, cell in zip(table, column, strict=True)]


def sentences(stored: Stored) -> list[str]:
    """Return the warning that the report opens with, if one is due."""
    methods = " and ".join(f"{title(method)} ({count})" for method, count in _counts(stored).items())
    return [f"QGen's entropy ran away in {methods}. Table 1 gives the likely cause."] if methods else []


def note(stored: Stored) -> str:
    """Return the paragraph that explains the warnings. It is empty if there are none."""
    by_cause = defaultdict(list)
    for method, runaways in _runaways(stored).items():
        worst = max(runaways, key=lambda runaway: runaway.peak)
        which = "at worst " if len(runaways) > 1 else ""
        by_cause[likely_cause(stored.methods[method], stored.tempering)].append(
            f"{title(method)} ({which}from {worst.start:.1f} to {worst.peak:.1f} nats a word)"
        )
    return " ".join(
        f"QGen's entropy ran away in {' and '.join(methods)}. {cause}" for cause, methods in by_cause.items()
    )
