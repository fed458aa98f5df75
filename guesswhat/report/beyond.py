"""The methods that are not from the paper, each beside REINFORCE with the same games and tuning."""

from statistics import fmean

from guesswhat.analysis.comparisons import Evidence
from guesswhat.analysis.controls import matched_reinforce
from guesswhat.analysis.published import title
from guesswhat.analysis.success import games_to_match, mean
from guesswhat.report.cells import Figures, Table, at_most, cell, spread, with_bounds
from guesswhat.report.changes import marked
from guesswhat.report.runaway import with_warnings
from guesswhat.report.stored import Stored
from guesswhat.report.tables import INTERVAL, interval
from guesswhat.storage.results import Run

TAUGHT, MATCHED, LEAD = "Guesser is taught the target", "REINFORCE at equal games and tuning", "Minus that"


def _valid(runs: list[Run]) -> float:
    return fmean(run.valid_success for run in runs)


def best_of_the_papers(stored: Stored) -> str | None:
    """It is chosen on validation."""
    return max(stored.papers, key=lambda name: _valid(stored.runs[name]), default=None)


def _training_games(stored: Stored, method: str, best: str | None) -> str:
    """Also tell after how many games the method first does as well on validation as `best`."""
    curves = [
        [(int(row["games"]), row["valid_success"]) for row in curve.epochs]
        for (own, _), curve in stored.rl.items()
        if own == method
    ]
    games = curves[0][-1][0]
    if not best or method == best:
        return Figures(f"{games:,}", all=games)
    first = games_to_match(curves, _valid(stored.runs[best]))
    return Figures(f"{games:,} (to match {title(best)}: {at_most(first)})", all=games, to_match=first)


def beyond_table(stored: Stored, evidence: Evidence) -> Table:
    best = best_of_the_papers(stored)
    matches = {name: matched_reinforce(stored.methods, name) for name in stored.beyond}
    rows = [
        ["Method", "Test %", INTERVAL, "Validation %", "Questions", "Games with a repeat %", "Training games"]
    ]
    rows[0] += [TAUGHT, MATCHED, LEAD]
    methods = [name for name in dict.fromkeys([best, *matches.values(), *matches]) if name]
    for method in methods:
        runs, matched = stored.runs[method], matches.get(method)
        success, repeats = [run.success for run in runs], evidence.measures.get("repeats", {}).get(method, [])
        figures = _valid(runs), fmean(run.questions for run in runs), mean(repeats)
        row = [marked(stored, method), spread(success), interval(success), *map(cell, figures)]
        row += [_training_games(stored, method, best), "yes" if stored.methods[method].guesser else "no"]
        if matched:
            row += [title(matched), with_bounds(*evidence.difference("success", method, matched).interval)]
        else:
            row += ["not run" if method in matches else "", ""]
        rows.append(row)
    return with_warnings(rows, methods, stored)
