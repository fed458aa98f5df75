"""Table 1, and the pretrained models' scores."""

import math
from statistics import fmean, stdev

from guesswhat.analysis.intervals import mean_interval
from guesswhat.analysis.success import mean
from guesswhat.config.settings import SUPERVISED
from guesswhat.report import published
from guesswhat.report.cells import Table, cell
from guesswhat.report.changes import marked
from guesswhat.report.runaway import with_warnings
from guesswhat.report.stored import Stored

_SETTINGS = {
    "New pictures, greedy": "success",
    "New pictures, sampled": "sampled_success",
    "New objects, greedy": "new_objects_success",
    "New objects, sampled": "new_objects_sampled_success",
}


def estimate(values: list[float | None]) -> tuple[str, str]:
    """Return the mean with its spread, and the 95% interval."""
    measured = [value for value in values if value is not None]
    if len(measured) < 2:
        return cell(mean(measured)), ""
    interval = mean_interval(measured)
    bounds = f"{max(0, interval.low):.2f} to {min(100, interval.high):.2f}" if interval.bounded else ""
    return f"{interval.estimate:.2f} ± {stdev(measured):.2f}", bounds


def table1(stored: Stored) -> Table:
    chance = [cell(stored.summary["splits"][split]["chance"]) for split in ("test", "valid")]
    rows = [
        [
            "Method",
            "Seeds",
            "Test %",
            "95% interval",
            "Validation %",
            "Questions",
            "Published %",
            "Difference",
        ],
        ["Chance", "", chance[0], "", chance[1], "", "", ""],
        *([name, *[""] * 5, cell(success), ""] for name, success in published.EARLIER_WORK.items()),
    ]
    methods = list(stored.runs)
    for method in methods:
        runs = stored.runs[method]
        theirs = published.SUCCESS[method] if method in (SUPERVISED, *stored.papers) else None
        rest = (
            fmean(run.valid_success for run in runs),
            fmean(run.questions for run in runs),
            theirs,
            theirs and fmean(run.success for run in runs) - theirs,
        )
        test = estimate([run.success for run in runs])
        rows.append([marked(stored, method), str(len(runs)), *test, *map(cell, rest)])
    return with_warnings(rows if stored.is_real_set else [row[:-1] for row in rows], methods, stored)


def settings_of_play(stored: Stored) -> Table:
    chance = stored.summary["splits"]["test"]["chance"], stored.results.new_objects.get("chance")
    how = "greedy" if stored.results.beam == 1 else f"beam {stored.results.beam}"
    rows = [
        ["Method", *(heading.replace("greedy", how) for heading in _SETTINGS)],
        ["Chance", *(cell(value) for value in chance for _ in range(2))],
    ]
    for method, runs in stored.runs.items():
        summaries = (estimate([getattr(run, name) for run in runs]) for name in _SETTINGS.values())
        rows.append(
            [
                marked(stored, method),
                *(f"{a} ({b})" if b else a for a, b in summaries),
            ]
        )
    return rows


def pretraining(stored: Stored) -> Table:
    models = stored.results.models
    perplexity = math.exp(models["qgen"]["loss"]) if "loss" in models["qgen"] else None
    return [
        ["Model", "Test", "Published"],
        ["Oracle, accuracy %", cell(models["oracle"].get("accuracy")), cell(published.ORACLE_ACCURACY)],
        ["Guesser, accuracy %", cell(models["guesser"].get("accuracy")), cell(published.GUESSER_ACCURACY)],
        ["QGen, perplexity", cell(perplexity), f"{published.QGEN_PERPLEXITY} (validation)"],
        ["QGen, next-word accuracy %", cell(models["qgen"].get("accuracy")), ""],
    ]
