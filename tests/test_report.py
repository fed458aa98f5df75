import gzip
import json

import pytest

from guesswhat.curve import Curve
from guesswhat.data.layouts import layout_a
from guesswhat.report.build import Report
from guesswhat.report.samples import choose_samples
from guesswhat.results import Results, Run, played_path
from guesswhat.settings import ReportSettings
from tests.tiny import make_game

RUNS = [
    Run("supervised", 0, 20, 40.0, 41.0, 3.0),
    Run("dynamic", 1, 20, 50.0, 60.0, 7.0),
    Run("dynamic", 2, 20, 60.0, 62.0, 8.0),
]
SPLIT = {"games": 20, "pictures": 5, "questions": 9, "status": {"success": 7}, "chance": 25.0}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for run in RUNS:
        games = [
            make_game(n, dialogue=[(f"{run.method} {run.seed} {n} <script>a|b?", "No")]) for n in range(20)
        ]
        path = played_path(folder, run.method, run.seed)
        path.parent.mkdir(exist_ok=True)
        lines = [json.dumps(layout_a(game) | {"guess_object_id": 10}) for game in games]
        path.write_bytes(gzip.compress("\n".join(lines).encode()))
    results = Results(RUNS, {"oracle": {"accuracy": 90.0}, "guesser": {}, "qgen": {"loss": 1.0}}, "none")
    curve = Curve([{"epoch": 1, "train_loss": 1.0, "valid_loss": 1.0, "valid_success": 1.0}], 1)
    Report(
        "dynamic",
        results,
        {"source": "coco", "splits": {"valid": SPLIT, "test": SPLIT}, "left_out": {"crowd boxes": 3}},
        dict.fromkeys(("oracle", "guesser", "qgen"), curve),
        {("dynamic", 1): curve, ("dynamic", 2): curve},
        choose_samples(results, folder, None, ReportSettings(samples=3)),
    ).write(folder)
    return {
        path.name: path.read_text() for path in folder.iterdir() if path.suffix in (".md", ".html", ".json")
    }


def test_table_1_gives_the_mean_and_spread_beside_the_published_figure(reports):
    assert "| Supervised | 1 | 40.00 | 41.00 | 3.00 | 48.77 |" in reports["table1.md"]
    assert "| Dynamic-TPG | 2 | 55.00 ± 7.07 | 61.00 | 7.50 | 74.31 |" in reports["table1.md"]
    assert "| QGen, perplexity | 2.72 |" in reports["table1.md"]
    assert "cannot be compared" in reports["table1.md"]
    assert "Left out: 3 crowd boxes." in reports["table1.md"]
    assert json.loads(reports["metrics.json"])["success"] == 55


def test_every_page_says_that_the_games_are_scripted(reports):
    assert {name for name, text in reports.items() if "scripted games" in text} == set(reports)


def test_samples_show_the_same_game_for_each_method(reports):
    games = reports["samples.md"].split("## Game ")[1:]
    assert len(games) == 3
    for game in games:
        number = game.split(":")[0]
        assert f"| supervised 0 {number} " in game
        assert f"| dynamic 1 {number} " in game


def test_text_from_the_data_stays_text(reports):
    assert r"\<script\>a\|b? No" in reports["samples.md"]
    assert "&lt;script&gt;a|b? No" in reports["index.html"]
    assert "<script" not in reports["index.html"]
