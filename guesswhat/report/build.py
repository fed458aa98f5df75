"""Write the whole report from stored results."""

import base64
import json
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from guesswhat.analysis import claims
from guesswhat.analysis.controls import GUESSER_ALONE, find_controls
from guesswhat.analysis.luck import SPAN
from guesswhat.config.settings import ReportSettings
from guesswhat.report import (
    about,
    beyond,
    breakdown,
    changes,
    checks,
    headline,
    language,
    runaway,
    samples,
    tables,
    verdicts,
)
from guesswhat.report.cells import Table, with_numbers, without
from guesswhat.report.differences import differences_panel
from guesswhat.report.figures import Panel
from guesswhat.report.markup import csv_table
from guesswhat.report.pages import render
from guesswhat.report.plots import Plots, curves
from guesswhat.report.stored import Stored
from guesswhat.storage.formats import write_text

PAGES = (
    "index.html",
    *(f"{name}.md" for name in ("summary", "table1", "claims", "breakdown", "language", "samples", "about")),
    *(f"{name}.tex" for name in ("table1", "claims", "figures", "samples")),
)
# Programs read the CSV files, so a column keeps its place. These come first, then `data`, then the rest.
_BEFORE_DATA = {
    "table1": (
        "Method",
        "Seeds",
        "Test %",
        tables.INTERVAL,
        "Validation %",
        "Questions",
        "Published %",
        "Difference",
        "Warning",
    ),
    "beyond": (
        "Method",
        "Test %",
        tables.INTERVAL,
        "Validation %",
        "Questions",
        "Games with a repeat %",
        "Training games",
        "Warning",
    ),
    "claims": ("Claim", "Verdict", "Evidence", "Estimate", "Interval", "Needs"),
}


def write_report(stored: Stored, method: str, settings: ReportSettings, folder: Path) -> None:
    """`method` is the one that leads the metrics."""
    _write_for_programs(stored, method, folder)
    spoken = language.measure_language(stored, settings.seed)
    evidence = verdicts.gather(stored, spoken)
    judged = claims.judge(evidence, claims.Design(stored.methods, stored.papers, settings.comparisons or ()))
    chosen, groups = samples.choose_samples(stored, settings), breakdown.tables(stored)
    results = {
        "table1": tables.table1(stored, judged),
        "beyond": beyond.beyond_table(stored, evidence),
        "oracles": checks.oracles_table(stored, evidence),
        "repeats": checks.repeats_table(stored, evidence),
        "luck": checks.luck_table(stored, evidence),
        "play": tables.settings_of_play(stored),
    }
    exported = results | {
        "claims": verdicts.claims_for_programs(judged, stored.independent),
        "breakdown": breakdown.as_one(groups),
        "language": spoken.table(language.VARIETY | language.NARROWING | language.KINDS),
        "samples": samples.samples_table(chosen),
    }
    for name, table in exported.items():
        write_text(folder / "tables" / f"{name}.csv", csv_table(_for_csv(name, table, stored)))
    (folder / "samples").mkdir(exist_ok=True)
    for sample in chosen:
        sample.picture.save(folder / "samples" / f"{sample.game}.jpg", quality=85, subsampling=0)

    def embed(name: str) -> str:
        kind = "png" if name.endswith(".png") else "jpeg"
        return f"data:image/{kind};base64,{base64.b64encode((folder / name).read_bytes()).decode()}"

    shown = {name: without(table, [tables.INTERVAL]) for name, table in results.items()} | {
        "facts": about.facts(stored),
        "splits": about.splits(stored),
        "times": about.times(stored),
        "differences": about.differences(stored),
        "pretraining": tables.pretraining(stored),
        "variety": spoken.table(language.VARIETY),
        "narrowing": spoken.table(language.NARROWING),
        "types": spoken.table(language.KINDS),
    }
    context: dict[str, Any] = {
        "stored": stored,
        "data": stored.data,
        "headline": headline.sentences(stored, judged),
        "method_lines": headline.method_lines(stored),
        "tables": shown,
        "breakdown": {name: table[: 1 + breakdown.CATEGORIES] for name, table in groups.items()},
        "claims": {kind.value: own for kind in claims.Kind if (own := [c for c in judged if c.kind == kind])},
        "changes_note": changes.note(stored, list(stored.methods)),
        "tuning_note": changes.note(stored, stored.papers),
        "runaway_note": runaway.note(stored),
        "rules": claims,
        "span": SPAN,
        "verdicts": verdicts,
        "gains": claims.gains(evidence.measures, stored.methods),
        "plots": Plots(stored).write(folder, _opening_figure(stored, judged)),
        "questions_drawn": spoken.drawn,
        "samples": chosen,
        "sample_seed": settings.seed,
        "outcomes": samples.OUTCOMES,
        "games_by_outcome": samples.by_outcome(stored),
        "embed": embed,
    }
    for page in PAGES:
        write_text(folder / page, render(page, context))


def _opening_figure(stored: Stored, judged: list[claims.Claim]) -> dict[str, Panel]:
    """A frozen QGen is left out: it lies so far below that the others could not be read."""
    compared = verdicts.against_reinforce(judged)
    compared.pop(find_controls(stored.methods).get(GUESSER_ALONE, ""), None)
    return {"differences": differences_panel(compared, stored.independent)} if compared else {}


def _for_csv(name: str, table: Table, stored: Stored) -> Table:
    first = _BEFORE_DATA.get(name, table[0])
    old, new = without(table, set(table[0]) - set(first)), without(table, first)
    old = [[*old[0], "data"], *([*row, stored.data] for row in old[1:])]
    old = changes.with_column(old, stored) if name == "table1" else old
    return with_numbers([a + b for a, b in zip(old, new, strict=True)])


def _write_for_programs(stored: Stored, method: str, folder: Path) -> None:
    runs = pd.DataFrame(map(asdict, stored.results.runs)).drop(columns="after_questions")
    runs["entropy"] = [stored.entropy(run) for run in stored.results.runs]
    frames = {f"curves/{name}": pd.DataFrame(curve.epochs) for name, curve in stored.pretraining.items()}
    for name, frame in (frames | {"curves/rl": curves(stored), "runs": runs}).items():
        write_text(
            folder / f"{name}.csv", frame.to_csv(index=False, float_format="%.4f", lineterminator="\n")
        )
    success = {name: round(fmean(run.success for run in own), 4) for name, own in stored.runs.items()}
    valid = {name: round(fmean(run.valid_success for run in own), 4) for name, own in stored.runs.items()}
    metrics = {
        "method": method,
        "success": success[method],
        "valid_success": valid[method],
        "data": stored.data,
        "table1": success,
        "validation": valid,
    }
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")
