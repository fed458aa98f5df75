"""Two tables: the methods that are not from the paper, and whether each gain survives a second Oracle."""

from statistics import fmean

from guesswhat.analysis.intervals import mean_interval
from guesswhat.analysis.success import mean
from guesswhat.config.settings import SUPERVISED
from guesswhat.report.cells import Table, cell
from guesswhat.report.changes import marked
from guesswhat.report.language import Language
from guesswhat.report.published import title
from guesswhat.report.runaway import with_warnings
from guesswhat.report.stored import Stored
from guesswhat.report.tables import estimate
from guesswhat.storage.results import Run


def _valid(runs: list[Run]) -> float:
    return fmean(run.valid_success for run in runs)


def best_of_the_papers(stored: Stored) -> str | None:
    """It is chosen on validation."""
    return max(stored.papers, key=lambda name: _valid(stored.runs[name]), default=None)


def _games_to_reach(stored: Stored, method: str, success: float) -> str:
    """Return the training games after which the mean over seeds is first that high on validation."""
    epochs = zip(*(curve.epochs for (own, _), curve in stored.rl.items() if own == method), strict=True)
    reached = (rows[0]["games"] for rows in epochs if fmean(row["valid_success"] for row in rows) >= success)
    return next((f"{games:,}" for games in reached), "never")


def beyond_table(stored: Stored, language: Language) -> Table:
    best = best_of_the_papers(stored)
    rows = [
        [
            "Method",
            "Test %",
            "95% interval",
            "Validation %",
            "Questions",
            "Games with a repeat %",
            "Training games",
        ]
    ]
    methods = list(filter(None, [best, *stored.beyond]))
    for method in methods:
        runs = stored.runs[method]
        games = f"{stored.rl[method, runs[0].seed].epochs[-1]['games']:,}"
        if best and method != best:
            games += (
                f" (to match {title(best)}: {_games_to_reach(stored, method, _valid(stored.runs[best]))})"
            )
        repeats = mean([own.get("repeats") for own in language.measures[method]])
        figures = _valid(runs), fmean(run.questions for run in runs), repeats
        name = marked(stored, method)
        rows.append([name, *estimate([run.success for run in runs]), *map(cell, figures), games])
    return with_warnings(rows, methods, stored)


def oracles_table(stored: Stored) -> Table:
    """Set each gain beside the same gain with the other Oracle."""
    rows = [
        ["Method", "Own Oracle %", "Other Oracle %", "Gain over", "Own", "Other (95% interval)", "Reading"]
    ]
    for method, runs in stored.runs.items():
        row = [title(method), *(cell(fmean(_scores(runs, other))) for other in (False, True))]
        if method == SUPERVISED:
            rows.append([*row, "", "", "", ""])
            continue
        base = best_of_the_papers(stored) or SUPERVISED if method in stored.beyond else SUPERVISED
        before = stored.runs[base] * (len(runs) if base == SUPERVISED else 1)
        own, other = (
            mean_interval([a - b for a, b in zip(_scores(runs, which), _scores(before, which), strict=True)])
            for which in (False, True)
        )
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
        bounds = f" ({cell(other.low)} to {cell(other.high)})" if other.bounded else ""
        rows.append([*row, title(base), cell(own.estimate), cell(other.estimate) + bounds, reading])
    return rows


def _scores(runs: list[Run], other: bool) -> list[float]:
    return [run.other_oracle_success or 0.0 if other else run.success for run in runs]
