"""Make a study's summary and figure from its params.yaml, runs.csv and curves, with no model or game."""

import textwrap
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_stored_params
from guesswhat.config.settings import DETECTIONS, DETECTOR, SUPERVISED
from guesswhat.data.detections import Detections
from guesswhat.data.published import TEST_GAMES, describe_source
from guesswhat.evaluation.claims import TPG
from guesswhat.report import verdicts
from guesswhat.report.differences import differences_panel
from guesswhat.report.figures import save, save_stacked
from guesswhat.report.markup import render
from guesswhat.report.study import Study
from guesswhat.report.summary import summary_context
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import write_text
from guesswhat.storage.keys.reports import check_report
from guesswhat.storage.results import TEXT_COLUMNS, Results, Run

_NOISE = "success_at_noise_"


def load_study(folder: Path) -> Study:
    params, reports = load_stored_params(folder), folder / paths.REPORTS
    inputs = check_report(folder, is_project=False)
    needed = {"method", "seed", "games", "valid_success"}
    scores = _rows(reports / "runs.csv", needed | {"success", "questions"}, "seed")
    scored = {row["method"] for row in scores}
    left_out = {  # a report leaves out a planner for which the data is too small
        name: "runs.csv has no score for it"
        for name, questioner in params.questioners.items()
        if questioner.is_planner and name not in scored
    }
    names = [name for name in (SUPERVISED, *params.methods, *params.questioners) if name not in left_out]
    planned = [(name, seed) for name in names for seed in params.seeds]
    rl = {(name, seed): Curve() for name, seed in planned if name in params.methods}
    epochs = _rows(reports / "curves/rl.csv", needed, "epoch")
    for file, rows, wanted in (("runs.csv", scores, planned), ("curves/rl.csv", epochs, list(rl))):
        if odd := sorted({(row["method"], row["seed"]) for row in rows} ^ set(wanted)):
            raise GuessWhatError(
                f"{reports / file}: is not of {folder / paths.PARAMS}; only one of them has {odd[0][0]} with "
                f"the seed {odd[0][1]}"
            )
    for row in epochs:
        rl[row.pop("method"), row.pop("seed")].epochs.append(row)
    runs = [
        Run(
            **{each.name: row[each.name] for each in fields(Run) if each.name in row},
            at_noise=[
                [level, row[f"{_NOISE}{level:g}"]] for level in params.evaluate.further_noise(params.game)
            ],
        )
        for row in sorted(scores, key=lambda row: planned.index((row["method"], row["seed"])))
    ]
    data, features = params.data, params.features
    is_real_set = data.source == "guesswhat" and not data.max_games and runs[0].games in TEST_GAMES
    seen = {"detector": features.detector, "knows_coco": features.detector == DETECTOR}
    return Study(
        results=Results(
            runs,
            {},
            features.backbone,
            beam=params.evaluate.beam,
            detector=seen if features.backbone == DETECTIONS else {},
            left_out=left_out,
        ),
        rl=rl,
        data=describe_source(data.source, is_real_set, data.label, params.game.oracle_noise),
        source=data.source,
        is_real_set=is_real_set,
        detected=Detections(features.detector, features.detector == DETECTOR),
        **Study.settings_in(params, inputs),
    )


def _rows(path: Path, needed: set[str], last_key: str) -> list[dict[str, Any]]:
    """Return each row without its empty cells."""
    try:
        frame = pd.read_csv(
            path, dtype=dict.fromkeys(TEXT_COLUMNS, str), keep_default_na=False, na_values=[""]
        )
        if "method" not in frame:
            raise ValueError("it has no column `method`")
        for column in frame.columns.difference(list(TEXT_COLUMNS)):
            frame[column] = pd.to_numeric(frame[column])
    except (OSError, ValueError) as error:
        raise GuessWhatError(f"{path}: cannot be read ({error})") from error
    rows = [
        {str(key): value for key, value in row.items() if pd.notna(value)} for row in frame.to_dict("records")
    ]
    seen = set()
    for line, row in enumerate(rows, 2):
        if lacking := sorted({*needed, last_key} - row.keys()):
            raise GuessWhatError(f"{path}, line {line}: lacks {lacking[0]}")
        if (key := (row["method"], row["seed"], row[last_key])) in seen:
            raise GuessWhatError(f"{path}, line {line}: repeats an earlier row")
        seen.add(key)
    return rows


def write_summary(folder: Path) -> Path:
    if (folder / paths.GRAPH).exists():
        raise GuessWhatError(f"{folder}: is a project, whose summary `guesswhat run` writes")
    study, page = load_study(folder), folder / paths.REPORTS / "summary.md"
    judged = verdicts.judged(study, evidence := verdicts.gather(study))
    plots = {"differences": panel} if (panel := differences_panel(study, judged)) else {}
    if panel:
        save([panel], study.data, page.parent / "plots/differences.png", with_pdf=True)
    context = summary_context(study, evidence, judged) | {"is_whole": False, "plots": plots}
    write_text(page, render("summary.md", context))
    return page


def write_together(folders: Sequence[Path], png: Path) -> None:
    """Draw the three TPGs of several studies on one axis."""
    panels = []
    for folder in folders:
        study = load_study(folder)
        judged = [own for own in verdicts.judged(study, verdicts.gather(study)) if own.entry in TPG]
        if not (panel := differences_panel(study, judged)):
            raise GuessWhatError(f"{folder / paths.PARAMS}: has no TPG to compare with REINFORCE")
        level = verdicts.level(next(iter(verdicts.against_reinforce(judged).values())).comparisons[0])
        tuned = "tuned" if study.tuned == list(study.methods) else "not tuned"
        design = f"{study.seeds} replicates, {tuned}; {level}% confidence intervals"
        panels.append(
            panel._replace(heading=f"{textwrap.fill(study.data[0].upper() + study.data[1:], 80)}\n{design}")
        )
    save_stacked(panels, png)
