"""Table 1, and the pretrained models' scores."""

import math
from collections.abc import Sequence
from statistics import fmean

from guesswhat.analysis import published
from guesswhat.analysis.claims import Claim
from guesswhat.analysis.intervals import mean_interval
from guesswhat.analysis.success import mean
from guesswhat.config.settings import SUPERVISED
from guesswhat.report.cells import Figures, Table, bounds, cell, spread, with_bounds
from guesswhat.report.marks import marked, with_warnings
from guesswhat.report.stored import Stored
from guesswhat.report.verdicts import against_reinforce, worded

_SETTINGS = {
    "New pictures, greedy": "success",
    "New pictures, sampled": "sampled_success",
    "New objects, greedy": "new_objects_success",
    "New objects, sampled": "new_objects_sampled_success",
}
# Of one method's mean. Pages leave it out, because an overlap of two is no test of their difference.
INTERVAL = "95% interval"
LEAD, VERDICT, SAMPLED, ENTROPY = "Minus REINFORCE", "Beats REINFORCE", "Sampled %", "Entropy"
QUESTIONS = "Questions, 95% interval"


def interval(values: Sequence[float | None], highest: float = 100) -> Figures:
    measured = [value for value in values if value is not None]
    return bounds(*mean_interval(measured, limits=(0, highest))[1:]) if measured else Figures("")


def table1(stored: Stored, claims: Sequence[Claim]) -> Table:
    """Its differences and verdicts are those of the claims, so the two cannot disagree."""
    heading = ["Method", "Seeds", "Test %", INTERVAL, LEAD, VERDICT, SAMPLED, "Validation %", "Questions"]
    heading += [QUESTIONS, ENTROPY, "Published %", *["Difference"] * stored.is_real_set]
    test, valid = (stored.summary["splits"][split]["chance"] for split in ("test", "valid"))
    rows = [{"Method": "Chance", "Test %": spread([test]), "Validation %": cell(valid)}]
    rows += [{"Method": name, "Published %": cell(own)} for name, own in published.EARLIER_WORK.items()]
    compared = against_reinforce(claims)
    for method, runs in stored.runs.items():
        success = [run.success for run in runs]
        theirs = published.SUCCESS[method] if method in (SUPERVISED, *stored.papers) else None
        row = {
            "Method": marked(stored, method),
            "Seeds": str(len(runs)),
            "Test %": spread(success),
            INTERVAL: interval(success),
            SAMPLED: spread([run.sampled_success for run in runs]),
            "Validation %": cell(fmean(run.valid_success for run in runs)),
            "Questions": cell(fmean(run.questions for run in runs)),
            QUESTIONS: interval([run.questions for run in runs], stored.max_questions),
            ENTROPY: cell(mean([stored.entropy(run) for run in runs])),
            "Published %": cell(theirs),
            "Difference": cell(theirs and fmean(success) - theirs),
        }
        if claim := compared.get(method):
            row |= {
                LEAD: with_bounds(*claim.comparisons[0].interval),
                VERDICT: worded(claim),
            }
        elif method in stored.untempered_reruns:
            row[VERDICT] = "no verdict: a rerun"
        rows.append(row)
    if not any(row.get(QUESTIONS) for row in rows):
        heading.remove(QUESTIONS)
    table = [heading, *([row.get(name, "") for name in heading] for row in rows)]
    return with_warnings(table, list(stored.runs), stored)


def _with_interval(values: Sequence[float | None]) -> Figures:
    a, b = spread(values), interval(values)
    joined = Figures(f"{a} ({b})" if b else a)
    joined.numbers = a.numbers | b.numbers
    return joined


def settings_of_play(stored: Stored) -> Table:
    chance = stored.summary["splits"]["test"]["chance"], stored.results.new_objects.get("chance")
    how = "greedy" if stored.results.beam == 1 else f"beam {stored.results.beam}"
    rows = [
        ["Method", *(heading.replace("greedy", how) for heading in _SETTINGS)],
        ["Chance", *(spread([value]) for value in chance for _ in range(2))],
    ]
    for method, runs in stored.runs.items():
        summaries = (_with_interval([getattr(run, name) for run in runs]) for name in _SETTINGS.values())
        rows.append([marked(stored, method), *summaries])
    return rows


def noise(stored: Stored) -> Table:
    rows = [["Method", *(f"Noise {level:g}" for level in stored.noise_levels)]]
    for method, runs in stored.runs.items():
        levels = zip(*(stored.by_noise(run).values() for run in runs), strict=True)
        rows.append([marked(stored, method), *map(_with_interval, levels)])
    return rows


def pretraining(stored: Stored) -> Table:
    models = stored.results.models
    perplexity = math.exp(models["qgen"]["loss"]) if "loss" in models["qgen"] else None
    return [
        ["Model", "Test", "Published"],
        ["Oracle, accuracy %", cell(models["oracle"].get("accuracy")), cell(published.ORACLE_ACCURACY)],
        ["Guesser, accuracy %", cell(models["guesser"].get("accuracy")), cell(published.GUESSER_ACCURACY)],
        ["QGen, perplexity", cell(perplexity), ""],
        ["QGen, next-word accuracy %", cell(models["qgen"].get("accuracy")), ""],
    ]
