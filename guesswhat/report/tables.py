"""Table 1, and the pretrained models' scores."""

import math
from collections.abc import Sequence
from statistics import fmean

from guesswhat.config.settings import SUPERVISED
from guesswhat.data import published
from guesswhat.evaluation.claims import Claim
from guesswhat.evaluation.intervals import mean, mean_interval
from guesswhat.report.cells import Figures, Table, bounds, cell, spread, without
from guesswhat.report.marks import marked, tuned_to, with_warnings
from guesswhat.report.study import Study
from guesswhat.report.verdicts import against_reinforce, with_interval, worded

_SETTINGS = {
    "New pictures, greedy": "success",
    "New pictures, sampled": "sampled_success",
    "New objects, greedy": "new_objects_success",
    "New objects, sampled": "new_objects_sampled_success",
}
# Of one method's mean. Pages leave it out, because an overlap of two is no test of their difference.
INTERVAL = "95% interval"
SAMPLED, ENTROPY, QUESTIONS, TUNED = "Sampled %", "Entropy", "Questions, 95% interval", "Tuned to"
MORE = "Seeds", "Validation %", QUESTIONS, ENTROPY  # the report's first table leaves these out


def verdict_heading(study: Study) -> str:
    return f"Beats {study.title('reinforce')}"


def interval(values: Sequence[float | None], highest: float = 100) -> Figures:
    measured = [value for value in values if value is not None]
    return bounds(*mean_interval(measured, limits=(0, highest))[1:]) if measured else Figures("")


def table1(study: Study, claims: Sequence[Claim]) -> Table:
    """Its differences and verdicts are those of the claims, so the two cannot disagree."""
    lead, verdict = f"Minus {study.title('reinforce')}", verdict_heading(study)
    heading = ["Method", "Seeds", "Test %", INTERVAL, lead, verdict, SAMPLED, "Validation %", "Questions"]
    heading += [*[QUESTIONS] * (study.seeds > 1), ENTROPY, *[TUNED] * bool(study.tuning)]
    rows = []
    if chance := study.chance:
        rows.append(
            {"Method": "Chance", "Test %": spread([chance["test"]]), "Validation %": cell(chance["valid"])}
        )
    if study.is_real_set:
        heading += ["Published %", "Difference"]
        rows += [{"Method": name, "Published %": cell(own)} for name, own in published.EARLIER_WORK.items()]
    compared = against_reinforce(claims)
    for method, runs in study.shown.items():
        success = [run.success for run in runs]
        theirs = published.SUCCESS[method] if method in (SUPERVISED, *study.papers) else None
        row = {
            "Method": marked(study, method),
            "Seeds": str(len(runs)),
            "Test %": spread(success),
            INTERVAL: interval(success),
            SAMPLED: spread([run.sampled_success for run in runs]),
            "Validation %": cell(fmean(run.valid_success for run in runs)),
            "Questions": cell(fmean(run.questions for run in runs)),
            QUESTIONS: interval([run.questions for run in runs], study.max_questions),
            ENTROPY: cell(mean([study.entropy(run) for run in runs])),
            TUNED: tuned_to(study, method),
            "Published %": cell(theirs),
            "Difference": cell(theirs and fmean(success) - theirs),
        }
        if claim := compared.get(method):
            row |= {lead: with_interval(claim.comparisons[0]), verdict: worded(claim)}
        elif method in study.untempered_reruns:
            row[verdict] = "no verdict: a rerun"
        rows.append(row)
    table = [heading, *([row.get(name, "") for name in heading] for row in rows)]
    return with_warnings(table, list(study.shown), study)


def _with_interval(values: Sequence[float | None]) -> Figures:
    a, b = spread(values), interval(values)
    joined = Figures(f"{a} (95% CI {b})" if b else a)
    joined.numbers = a.numbers | b.numbers
    return joined


def settings_of_play(study: Study) -> Table:
    chance = study.chance.get("test"), study.results.new_objects.get("chance")
    how = "greedy" if study.results.beam == 1 else f"beam {study.results.beam}"
    rows = [
        ["Method", *(heading.replace("greedy", how) for heading in _SETTINGS)],
        *[["Chance", *(spread([value]) for value in chance for _ in range(2))]] * bool(study.chance),
    ]
    for method, runs in study.shown.items():
        summaries = (_with_interval([getattr(run, name) for run in runs]) for name in _SETTINGS.values())
        rows.append([marked(study, method), *summaries])
    return rows


def noise(study: Study) -> Table:
    rows = [["Method", *(f"Noise {level:g}" for level in study.noise_levels)]]
    for method, runs in study.shown.items():
        levels = zip(*(study.by_noise(run).values() for run in runs), strict=True)
        rows.append([marked(study, method), *map(_with_interval, levels)])
    return rows


def pretraining(study: Study) -> Table:
    models = study.results.models
    perplexity = math.exp(models["qgen"]["loss"]) if "loss" in models["qgen"] else None
    rows = [
        ["Model", "Test", "Published"],
        ["Oracle, accuracy %", cell(models["oracle"].get("accuracy")), cell(published.ORACLE_ACCURACY)],
        ["Guesser, accuracy %", cell(models["guesser"].get("accuracy")), cell(published.GUESSER_ACCURACY)],
        ["QGen, perplexity", cell(perplexity), ""],
        ["QGen, next-word accuracy %", cell(models["qgen"].get("accuracy")), ""],
    ]
    return rows if study.is_real_set else without(rows, ["Published"])
