"""`guesswhat summarize`: write a study's summary and figure from its CSV files, with no model or dataset.

A *saved study* is a folder with a project's params.yaml, reports/runs.csv and reports/curves/rl.csv, as the
folders of studies/ are. Those files hold all that the verdicts on success need. reports/origin.json records
the settings that a report was made from. If it was copied too, params.yaml is checked against it.

A *run* is one method trained with one seed. `Study` (study.py) holds the runs, and verdicts.py judges them.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_stored_params
from guesswhat.config.settings import DETECTIONS, DETECTOR, SUPERVISED
from guesswhat.data.detections import Detections
from guesswhat.data.published import TEST_GAMES, describe_source
from guesswhat.evaluation.claims import TPGS
from guesswhat.report import verdicts
from guesswhat.report.differences import differences_panel
from guesswhat.report.figures import save, save_stacked
from guesswhat.report.markup import render
from guesswhat.report.study import Study
from guesswhat.report.summary import result_tables, summary_context
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import write_text
from guesswhat.storage.keys.reports import check_report
from guesswhat.storage.results import TEXT_COLUMNS, Results, Run

_Row = dict[str, Any]  # a line of a CSV file, by column and without its empty cells
_RunName = tuple[str, int]  # a method and a seed
_HEADING_WIDTH = 80  # characters


def write_summary(folder: Path) -> Path:
    """Write the study's reports/summary.md and its figure, and return the path of the summary."""
    if (folder / paths.GRAPH).exists():  # dvc.yaml, which only a live project has
        raise GuessWhatError(f"{folder}: is a project, whose summary `guesswhat run` writes")
    study = load_study(folder)
    evidence = verdicts.gather(study)
    claims = verdicts.judge_claims(study, evidence)

    reports = folder / paths.REPORTS
    plots = {}
    panel = differences_panel(study, claims)
    if panel:
        save([panel], study.data, reports / "plots/differences.png", with_pdf=True)
        plots["differences"] = panel
    context = summary_context(study, evidence, claims, result_tables(study, evidence))
    # `is_whole` tells the template whether the report's other pages exist to be linked to.
    context |= {"is_whole": False, "plots": plots}
    write_text(reports / "summary.md", render("summary.md", context))
    return reports / "summary.md"


def write_together(folders: Sequence[Path], png: Path) -> None:
    """Draw one figure with a panel for each study, which shows the three tempered methods minus REINFORCE."""
    panels = []
    for folder in folders:
        study = load_study(folder)
        claims = [
            claim for claim in verdicts.judge_claims(study, verdicts.gather(study)) if claim.method in TPGS
        ]
        panel = differences_panel(study, claims)
        if not panel:
            raise GuessWhatError(f"{folder / paths.PARAMS}: has no TPG to compare with REINFORCE")
        first_claim = next(iter(verdicts.against_reinforce(claims).values()))
        level = verdicts.level(first_claim.comparisons[0])
        data = textwrap.fill(study.data[0].upper() + study.data[1:], _HEADING_WIDTH)
        tuned = "tuned" if study.is_all_tuned else "not tuned"
        design = f"{study.seeds} seeds, {tuned}, {_training_games(study):,} training games in a run"
        panels.append(panel._replace(heading=f"{data}\n{design}; {level}% confidence intervals"))
    save_stacked(panels, png)


def _training_games(study: Study) -> int:
    """Return how many games a run of REINFORCE plays in training, as a measure of the study's length."""
    first_run = study.runs["reinforce"][0]
    return int(study.rl["reinforce", first_run.seed].epochs[-1]["games"])


def load_study(folder: Path) -> Study:
    """Read a saved study. Raise an error unless its CSV files have exactly the runs that its params plan."""
    params = load_stored_params(folder)
    input_hashes = check_report(folder, is_project=False)  # of the code and the data behind each method
    runs, left_out = _read_runs(folder, params)
    curves = _read_curves(folder, params)

    data = params.data
    features = params.features
    # Whether this is the full GuessWhat?! dataset, which is recognised by the size of its test split.
    is_real_set = data.source == "guesswhat" and not data.max_games and runs[0].games in TEST_GAMES
    knows_coco = features.detector == DETECTOR  # the default detector was trained on COCO
    qgens_detector: dict[str, Any] = {}
    if features.backbone == DETECTIONS:  # QGen's image features are an object detector's output
        qgens_detector = {"detector": features.detector, "knows_coco": knows_coco}
    results = Results(
        runs=runs,
        models={},
        backbone=features.backbone,
        beam=params.evaluate.beam,
        detector=qgens_detector,
        left_out=left_out,
    )
    return Study(
        results=results,
        rl=curves,
        data=describe_source(data.source, is_real_set, data.label, params.game.oracle_noise),
        source=data.source,
        is_real_set=is_real_set,
        detected=Detections(features.detector, knows_coco),
        **Study.settings_in(params, input_hashes),
    )


def _read_runs(folder: Path, params: Params) -> tuple[list[Run], dict[str, str]]:
    """Return the runs of runs.csv in the order of params.yaml, and why each missing planner is left out.

    A planner is a player that needs no RL, and chooses questions by their expected information gain. Only a
    planner may be missing from runs.csv, because the pipeline leaves it out if the data is too small for it.
    """
    path = folder / paths.REPORTS / "runs.csv"
    rows = _read_rows(
        path, keys=("method", "seed"), values=("games", "success", "valid_success", "questions")
    )
    scored = {row["method"] for row in rows}
    left_out = {}
    for name, questioner in params.questioners.items():
        if questioner.is_planner and name not in scored:
            left_out[name] = "runs.csv has no score for it"

    names = [name for name in (SUPERVISED, *params.methods, *params.questioners) if name not in left_out]
    planned = [(name, seed) for name in names for seed in params.seeds]
    _refuse_other_runs(path, rows, planned, folder)
    row_of_run = {(row["method"], row["seed"]): row for row in rows}
    noise_levels = params.evaluate.further_noise(params.game)
    return [_run_from(row_of_run[run_name], noise_levels) for run_name in planned], left_out


def _run_from(row: _Row, noise_levels: Sequence[float]) -> Run:
    """Rebuild a run from its row. `noise_levels` are the further levels of Oracle noise it was scored at."""
    scores = {field.name: row[field.name] for field in fields(Run) if field.name in row}
    at_noise = [[level, row[f"success_at_noise_{level:g}"]] for level in noise_levels]
    return Run(**scores, at_noise=at_noise)


def _read_curves(folder: Path, params: Params) -> dict[_RunName, Curve]:
    """Return the learning curve of each RL run. curves/rl.csv has a row for each epoch of each run."""
    path = folder / paths.REPORTS / "curves/rl.csv"
    rows = _read_rows(path, keys=("method", "seed", "epoch"), values=("games", "valid_success"))
    curves = {(name, seed): Curve() for name in params.methods for seed in params.seeds}
    _refuse_other_runs(path, rows, list(curves), folder)
    for row in rows:
        run_name = (row.pop("method"), row.pop("seed"))
        curves[run_name].epochs.append(row)
    return curves


def _refuse_other_runs(path: Path, rows: Sequence[_Row], planned: Sequence[_RunName], folder: Path) -> None:
    """Raise an error if the file lacks a planned run, or has a run that was not planned."""
    in_file = {(row["method"], row["seed"]) for row in rows}
    mismatched = in_file.symmetric_difference(planned)
    if mismatched:
        method, seed = min(mismatched)
        raise GuessWhatError(
            f"{path}: is not of {folder / paths.PARAMS}; only one of them has {method} with the seed {seed}"
        )


def _read_rows(path: Path, keys: Sequence[str], values: Sequence[str]) -> list[_Row]:
    """Read a CSV file. Every row must fill the columns `keys` and `values`, and its `keys` must be unique."""
    rows = []
    identities = set()
    for line, cells in enumerate(_read_csv(path).to_dict("records"), start=2):  # line 1 is the heading
        row = {str(column): value for column, value in cells.items() if pd.notna(value)}
        missing = {*keys, *values} - row.keys()
        if missing:
            raise GuessWhatError(f"{path}, line {line}: lacks {min(missing)}")
        identity = tuple(row[key] for key in keys)
        if identity in identities:
            raise GuessWhatError(f"{path}, line {line}: repeats an earlier row")
        identities.add(identity)
        rows.append(row)
    return rows


def _read_csv(path: Path) -> pd.DataFrame:
    """Read a CSV file whose columns are numbers, except TEXT_COLUMNS."""
    try:
        # Only an empty cell counts as missing. By default, pandas would also drop words such as "null".
        frame = pd.read_csv(
            path, dtype=dict.fromkeys(TEXT_COLUMNS, str), keep_default_na=False, na_values=[""]
        )
        if "method" not in frame:
            raise ValueError("it has no column `method`")
        for column in frame.columns.difference(list(TEXT_COLUMNS)):
            frame[column] = pd.to_numeric(frame[column])
    except (OSError, ValueError) as error:
        raise GuessWhatError(f"{path}: cannot be read ({error})") from error
    return frame
