"""Write the whole report from stored results."""

import base64
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from guesswhat.analysis import claims
from guesswhat.analysis.controls import GUESSER_ALONE, find_controls
from guesswhat.analysis.success import SPAN
from guesswhat.config.settings import ReportSettings
from guesswhat.report import about, breakdown, checks, headline, language, marks, samples, tables, verdicts
from guesswhat.report.cells import Table, with_numbers, without
from guesswhat.report.figures import Panel
from guesswhat.report.markup import csv_table, render
from guesswhat.report.plots import Plots, curves, differences_panel
from guesswhat.report.stored import Stored
from guesswhat.storage.formats import write_text

PAGES = (
    "index.html",
    *(f"{name}.md" for name in ("summary", "table1", "claims", "breakdown", "language", "samples", "about")),
    *(f"{name}.tex" for name in ("table1", "claims", "figures", "samples")),
)
_WITH_SAMPLES = "index.html", "samples.md", "samples.tex"
_ABOUT_PRIVATE = """\
Unless the scenes are generated or `report.publish` is true, the pictures and the recorded dialogues are
kept in reports/private/, which git ignores. Its index.html is then the whole report.
"""


def write_report(stored: Stored, method: str, settings: ReportSettings, folder: Path) -> Path:
    """Return the page that has all of it. `method` is the one that leads the metrics."""
    _write_for_programs(stored, method, folder)
    spoken = language.measure_language(stored, settings.seed)
    evidence = verdicts.gather(stored, spoken)
    design = claims.Design(
        stored.methods, stored.papers, settings.comparisons or (), stored.tempering, stored.questioners
    )
    judged = claims.judge(evidence, design)
    chosen, groups = samples.choose_samples(stored, settings), breakdown.tables(stored)
    results = {
        "table1": tables.table1(stored, judged),
        "beyond": checks.beyond_table(stored, evidence),
        "oracles": checks.oracles_table(stored, evidence),
        "repeats": checks.repeats_table(stored, evidence),
        "luck": checks.luck_table(stored, evidence),
        "play": tables.settings_of_play(stored),
    } | ({"noise": tables.noise(stored)} if stored.noise_levels[1:] else {})
    exported = results | {
        "claims": verdicts.claims_for_programs(judged),
        "breakdown": breakdown.as_one(groups),
        "language": spoken.table(language.VARIETY | language.NARROWING | language.KINDS),
    }
    for name, table in exported.items():
        write_text(folder / "tables" / f"{name}.csv", csv_table(_for_csv(name, table, stored)))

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
        "changes_note": marks.changes_note(stored, list(stored.runs)),
        "tuning_note": marks.changes_note(stored, stored.papers),
        "untempered_note": marks.untempered_note(stored),
        "detector_note": marks.detector_note(stored),
        "runaway_note": marks.runaway_note(stored),
        "rules": claims,
        "span": SPAN,
        "verdicts": verdicts,
        "gains": claims.gains(evidence.measures, stored.methods),
        "plots": Plots(stored).write(folder, _opening_figure(stored, judged)),
        "questions_drawn": spoken.drawn,
        "sample_seed": settings.seed,
        "outcomes": samples.OUTCOMES,
        "games_by_outcome": samples.by_outcome(stored),
    }
    private = folder / "private"
    is_private = stored.summary["source"] != "demo" and not settings.publish
    whole = private if is_private else folder
    write_text(private / "README.md", _ABOUT_PRIVATE)
    (whole / "samples").mkdir(exist_ok=True)
    for sample in chosen:
        sample.picture.save(whole / "samples" / f"{sample.game}.jpg", quality=85, subsampling=0)

    def embed(name: str) -> str:
        kind, within = ("png", folder) if name.endswith(".png") else ("jpeg", whole)
        return f"data:image/{kind};base64,{base64.b64encode((within / name).read_bytes()).decode()}"

    def write(pages: Iterable[str], own: list[samples.Sample], into: Path) -> None:
        write_text(
            into / "tables/samples.csv", csv_table(_for_csv("samples", samples.samples_table(own), stored))
        )
        for page in pages:
            write_text(
                into / page,
                render(page, context | {"samples": own, "embed": embed, "is_withheld": into != whole}),
            )

    write(_WITH_SAMPLES if is_private else PAGES, chosen, whole)
    if is_private:
        write(PAGES, [sample.without_recorded() for sample in chosen], folder)
        write_text(folder / "samples/README.md", _ABOUT_PRIVATE)
    return whole / "index.html"


def _opening_figure(stored: Stored, judged: list[claims.Claim]) -> dict[str, Panel]:
    """A frozen QGen is left out: it lies so far below that the others could not be read."""
    compared = verdicts.against_reinforce(judged)
    compared.pop(find_controls(stored.methods).get(GUESSER_ALONE, ""), None)
    return {"differences": differences_panel(compared)} if compared else {}


def _for_csv(name: str, table: Table, stored: Stored) -> Table:
    table = [[*table[0], "data"], *([*row, stored.data] for row in table[1:])]
    return with_numbers(marks.with_column(table, stored) if name == "table1" else table)


def _write_for_programs(stored: Stored, method: str, folder: Path) -> None:
    runs = pd.DataFrame(map(asdict, stored.results.runs)).drop(columns=["after_questions", "at_noise"])
    runs["entropy"] = [stored.entropy(run) for run in stored.results.runs]
    for level in stored.noise_levels if stored.noise_levels[1:] else ():
        runs[f"success_at_noise_{level:g}"] = [stored.by_noise(run)[level] for run in stored.results.runs]
    runs["idle_questions"] = runs.pop("idle_questions")  # new columns go at the end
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
