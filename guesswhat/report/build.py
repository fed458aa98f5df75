"""Write the whole report from stored results."""

import base64
import json
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from guesswhat.analysis import claims
from guesswhat.config.settings import PAPER_METHODS, ReportSettings
from guesswhat.report import about, beyond, changes, language, runaway, samples, tables, verdicts
from guesswhat.report.cells import Table
from guesswhat.report.markup import csv_table
from guesswhat.report.pages import render
from guesswhat.report.plots import Plots, curves
from guesswhat.report.stored import Stored
from guesswhat.storage.formats import write_text

PAGES = (
    "index.html",
    "about.md",
    "table1.md",
    "claims.md",
    "language.md",
    "samples.md",
    "table1.tex",
    "samples.tex",
)


def write_report(stored: Stored, method: str, settings: ReportSettings, folder: Path) -> None:
    """`method` is the one that leads the metrics."""
    _write_for_programs(stored, method, folder)
    spoken = language.measure_language(stored, settings.seed)
    measures, controls = verdicts.gather(stored, spoken), claims.find_controls(stored.methods)
    judged, chosen = claims.judge(measures, controls), samples.choose_samples(stored, settings)
    shown = {
        "facts": about.facts(stored),
        "splits": about.splits(stored),
        "times": about.times(stored),
        "differences": about.differences(stored),
        "table1": tables.table1(stored),
        "beyond": beyond.beyond_table(stored, spoken),
        "oracles": beyond.oracles_table(stored),
        "play": tables.settings_of_play(stored),
        "pretraining": tables.pretraining(stored),
        "claims": verdicts.claims_table(judged),
        "variety": spoken.table(language.VARIETY),
        "narrowing": spoken.table(language.NARROWING),
        "types": spoken.table(language.KINDS),
    }
    exported = {name: shown[name] for name in ("table1", "beyond", "oracles", "play", "claims")} | {
        "language": spoken.table(language.VARIETY | language.NARROWING | language.KINDS),
        "samples": samples.samples_table(chosen),
    }
    exported = {name: _with_data(table, stored.data) for name, table in exported.items()}
    exported["table1"] = changes.with_column(exported["table1"], stored)
    for name, table in exported.items():
        write_text(folder / "tables" / f"{name}.csv", csv_table(table))
    (folder / "samples").mkdir(exist_ok=True)
    for sample in chosen:
        sample.picture.save(folder / "samples" / f"{sample.game}.jpg", quality=85, subsampling=0)

    def embed(name: str) -> str:
        kind = "png" if name.endswith(".png") else "jpeg"
        return f"data:image/{kind};base64,{base64.b64encode((folder / name).read_bytes()).decode()}"

    context: dict[str, Any] = {
        "stored": stored,
        "data": stored.data,
        "tables": shown,
        "claims": judged,
        "changes_note": changes.note(stored, list(stored.methods)),
        "tuning_note": changes.note(stored, [name for name in PAPER_METHODS if name not in stored.beyond]),
        "runaway_note": runaway.note(stored),
        "rules": claims,
        "evidence": verdicts.evidence,
        "gains": claims.gains(measures, controls),
        "plots": Plots(stored).write(folder),
        "questions_drawn": spoken.drawn,
        "samples": chosen,
        "sample_seed": settings.seed,
        "outcomes": samples.OUTCOMES,
        "games_by_outcome": samples.by_outcome(stored),
        "embed": embed,
    }
    for page in PAGES:
        write_text(folder / page, render(page, context))


def _with_data(table: Table, data: str) -> Table:
    return [[*table[0], "data"], *([*row, data] for row in table[1:])]


def _write_for_programs(stored: Stored, method: str, folder: Path) -> None:
    runs = pd.DataFrame(map(asdict, stored.results.runs)).drop(columns="after_questions")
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
