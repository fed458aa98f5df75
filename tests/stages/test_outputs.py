"""The report, the metrics, the curves and the exported agent of the smoke preset agree with each other."""

import json
import re

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import guesswhat
from guesswhat.data.sources.layouts import read_games
from guesswhat.data.table import read_table, to_games
from tests.support.project import METHODS

pytestmark = pytest.mark.slow


def test_the_report_agrees_with_the_played_games(warm):
    runs = warm.runs()
    assert list(runs[0])[:4] == ["method", "seed", "games", "success"]
    assert [run["method"] for run in runs] == ["supervised", *METHODS]
    columns = [
        "method",
        "seed",
        "epoch",
        "games",
        "valid_success",
        "train_success",
        "train_questions",
        "entropy",
        "loss",
    ]
    assert list(warm.csv("reports/curves/rl.csv")[0])[: len(columns)] == columns
    recorded = to_games(read_table(warm.folder / "data/games/test.parquet"))
    page = (warm.folder / "reports/table1.md").read_text()
    _chance, *table = warm.csv("reports/tables/table1.csv")
    for run, row in zip(runs, table, strict=True):
        path = warm.folder / f"data/evaluation/played/{run['method']}-0.test.jsonl.gz"
        played = [game for _, game in read_games(path)]
        assert [(g.id, g.objects, g.target) for g in played] == [
            (g.id, g.objects, g.target) for g in recorded
        ]
        success = 100 * sum(game.status == "success" for game in played) / len(played)
        assert (int(run["games"]), float(run["success"])) == (len(played), pytest.approx(success, abs=1e-4))
        assert float(row["Test %: mean"]) == pytest.approx(success, abs=1e-4)
        assert f"| {success:.2f} |" in page
    metrics = warm.json("reports/metrics.json")
    assert (metrics["method"], metrics["success"]) == ("reinforce", float(runs[1]["success"]))


def test_one_seed_settles_nothing(warm):
    claims = warm.csv("reports/tables/claims.csv")
    assert {claim["Verdict"] for claim in claims} == {"cannot tell"}
    assert {claim["Seeds"] for claim in claims if claim["Kind"] != "control"} == {"1"}
    assert [claim["Interval"] for claim in claims if re.search(r"\d", claim["Interval"])] == []


def test_the_report_lists_a_setting_beside_the_papers_value(warm):
    assert "| rl.epochs | 3 | 80 |" in (warm.folder / "reports/about.md").read_text()


def test_the_checkpoint_tested_is_the_best_on_validation(warm):
    for run in warm.runs()[1:]:
        epochs = warm.json(f"data/runs/{run['method']}/0/curve.json")["epochs"][1:]
        assert float(run["valid_success"]) == pytest.approx(max(e["valid_success"] for e in epochs), abs=1e-4)


def test_the_exported_agent_scores_what_the_report_says(warm):
    assert guesswhat.load_agent(warm.folder / "data/agent").card["method"] == "reinforce"
    assert warm.exported_success() == pytest.approx(warm.json("reports/metrics.json")["success"], abs=1e-4)


def test_the_exported_agent_has_the_oracle_that_it_trained_with(warm):
    exported = load_file(warm.folder / "data/agent/oracle.safetensors")
    pretrained = load_file(warm.folder / "data/models/0/oracle/oracle.safetensors")
    torch.testing.assert_close(exported, pretrained, rtol=0, atol=0)


def test_dvc_shows_the_metrics_and_the_plots(project):
    assert "table1.dynamic" in project.run("dvc", "metrics", "show")
    plots = json.loads(project.run("dvc", "plots", "show", "--json"))
    assert not plots.get("errors")
    assert {"Oracle", "Guesser", "QGen", "reports/success.png"} < set(plots["data"])
    points = plots["data"]["Validation success in RL"][0]["content"]["data"]["values"]
    assert {point["method"] for point in points} == set(METHODS)


@pytest.mark.parametrize(
    ("run", "folder", "measure"),
    [("dynamic-0", "runs/dynamic/0", "valid_success"), ("qgen-0", "models/0/qgen", "valid_loss")],
)
def test_tensorboard_reads_the_curves(warm, run, folder, measure):
    events = EventAccumulator(str(warm.folder / "data/live" / run)).Reload().Tensors(f"training/{measure}")
    assert len(list((warm.folder / "data/live" / run).iterdir())) == 1  # TensorBoard keeps each file open
    shown = {event.step: event.tensor_proto.float_val[0] for event in events}
    assert shown == pytest.approx(
        {row["epoch"]: row[measure] for row in warm.json(f"data/{folder}/curve.json")["epochs"]}
    )
