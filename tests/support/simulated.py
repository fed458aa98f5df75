"""Stored results that no model made, for tests of the report."""

import csv
import gzip
import json
from itertools import cycle

from guesswhat.config.settings import (
    DynamicSettings,
    FeatureSettings,
    GuesserSettings,
    OracleSettings,
    QGenSettings,
    ReportSettings,
    SingleSettings,
)
from guesswhat.data.sources.layouts import as_layout_a
from guesswhat.data.table import split_path, write_table
from guesswhat.report.build import write_report
from guesswhat.report.commit import Commit
from guesswhat.report.stored import StoredResults
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import write_json
from guesswhat.storage.results import Results, Run, played_path
from guesswhat.storage.timing import Timing
from tests.support.tiny import VOCABULARY, make_game

MARKUP = ["<script>alert(1)</script>", "a|b", "=1+1", "50% _off_", r"[x] \input{y} & $z$ #1"]
SUCCESS = {"supervised": [39.0, 40.0, 41.0], "reinforce": [50.0, 52.0, 54.0], "dynamic": [70.0, 72.5, 73.5]}
SPLIT = {"games": 20, "pictures": 5, "questions": 9, "status": {"success": 7}, "chance": 25.0}
SPLIT |= {"odd": {"wide boxes": 1}, "games_without_questions": 0}


def game(number, dialogue, status="success"):
    plain = make_game(number, dialogue=dialogue, status=status)
    return plain._replace(objects=[o._replace(category=MARKUP[number % 5]) for o in plain.objects])


def wins(method, number):
    """All win games 0 to 4, and lose games 5 to 9. Dynamic alone wins the rest."""
    return number < 5 or (number >= 10 and method == "dynamic")


def simulate(
    folder, source="coco", pictures=(5, 5, 5), alone=True, lost=0, games=20, scores=SUCCESS, label=None
):
    """Store a study in `folder`, and return it loaded. `scores` has each method's test success by seed.

    `pictures` and `games` are what the summary claims of the splits. `alone` says whether each run had the
    machine to itself, and `lost` is the points that Dynamic-TPG loses with the other Oracle.
    """
    runs = [
        Run(
            method=method,
            seed=seed,
            games=20,
            success=success,
            valid_success=success + 1,
            questions=7.0,
            sampled_success=success - 1,
            new_objects_success=success - 2,
            new_objects_sampled_success=success - 3,
            other_oracle_success=success - lost if method == "dynamic" else success,
            no_repeats_success=success / 2 + 40,
            after_questions=[10.0, success],
            lost_to_ambiguity=0.75 * (100 - success),
            lost_by_guesser=0.25 * (100 - success),
        )
        for method, values in scores.items()
        for seed, success in enumerate(values)
    ]
    for run in runs:
        lines = []
        for n in range(20):
            won = wins(run.method, n)
            dialogue = [(f"{run.method} {run.seed} {n}?", "No"), *((text, "Yes") for text in MARKUP)]
            played = as_layout_a(game(n, dialogue, "success" if won else "failure"))
            lines.append(json.dumps(played | {"guess_object_id": 10 if won else 11}))
        path = played_path(folder, run.method, run.seed)
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(gzip.compress("\n".join(lines).encode()))
    models = {"oracle": {"accuracy": 90.0}, "guesser": {}, "qgen": {"loss": 1.0}}
    Results(runs, models, "none", [[5, 1, 0], [2, 7, 0], [0, 0, 0]], {"games": 4, "chance": 20.0}).save(
        folder
    )
    write_table(split_path(folder, "test"), [game(n, [(f"recorded {n}?", "Yes")]) for n in range(20)])
    VOCABULARY.save(folder / "vocabulary.json")
    splits = {
        s: SPLIT | {"pictures": n, "games": games}
        for s, n in zip(("train", "valid", "test"), pictures, strict=True)
    }
    summary = {"source": source, "sha256": {"a.json": "12ab"}, "super_categories": [], "words": 14}
    write_json(
        folder / "summary.json",
        "summary",
        summary | {"splits": splits, "left_out": {"crowd boxes": 3} if source == "coco" else {}},
    )
    pretraining_curve = Curve([dict.fromkeys(("epoch", "train_loss", "valid_loss"), 1)], 1)
    curve = Curve([dict.fromkeys(("epoch", "games", "valid_success", "entropy"), 1)], 1)
    hot = Curve(
        [curve.epochs[0] | {"mean_tau": 1, "highest_tau": 1}], 1, temperatures=[1.0] * len(VOCABULARY.words)
    )
    keys = [(run.method, run.seed) for run in runs if run.method != "supervised"]
    seconds = dict(zip(keys, cycle((10, 11, 12, 20, 22.2, 23.8))))
    methods = {"reinforce": SingleSettings(tau=1), "dynamic": DynamicSettings()}
    stored = StoredResults.load(
        folder,
        folder,
        label,
        Results.load(folder),
        pictures=None,
        odd_pictures={"huge pictures": 2},
        methods=dict.fromkeys(scores, SingleSettings()) | methods,
        differences=[("rl.epochs", 3, 80), ("features.weights", "/home/me/w.pth", None)],
        features=FeatureSettings(backbone="none"),
        model_settings={"oracle": OracleSettings(), "guesser": GuesserSettings(), "qgen": QGenSettings()},
        commit=Commit("0123456789ab", has_changes=False),
        pretraining=dict.fromkeys(("oracle", "guesser", "qgen"), pretraining_curve),
        rl={key: hot if key[0] == "dynamic" else curve for key in keys},
        timings={"oracle": Timing(1.5, "an abacus", {"torch": "9.9"})},
        rl_timings={key: Timing(seconds[key], "an abacus", {"torch": "9.9"}, alone) for key in keys},
    )
    stored.methods = methods  # a test with further rows says itself what they are
    return stored


def write(stored, settings, folder):
    stored.settings = settings
    write_report(stored, folder)


def read_rows(path):
    """Return the rows of a CSV file, each by column."""
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def rows_by(column, path):
    """Return the rows of a CSV file by their cell in `column`. Of several such rows, the last is kept."""
    return {row[column]: row for row in read_rows(path)}


def numbers(row, column, *parts):
    """Return the numbers of a cell that joins several, such as its "mean" and its "sd"."""
    return tuple(float(row[f"{column}: {part}"]) for part in parts)


def write_simulated_report(folder):
    write(simulate(folder / "stored"), ReportSettings(samples=14, publish=True), folder)
    return folder
