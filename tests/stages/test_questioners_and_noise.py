"""A user's questioner, a noisy Oracle and a cost for each question, through real DVC."""

import pandas as pd
import pytest

import guesswhat
from guesswhat.config.plugins import bind_arguments
from guesswhat.storage.curve import Curve
from tests.support.plugins import DOCUMENTED
from tests.support.project import METHODS, drop_entry, runs_of

pytestmark = pytest.mark.full

MINE = {"ask": "plugins.mine:ask", "turns": 3}


def test_a_questioner_is_scored_once_for_each_seed_and_leaves_the_report_with_its_entry(project):
    (project.folder / "plugins/mine.py").write_text(DOCUMENTED["mine"])
    project.set(
        {"questioners": {"mine": MINE}, "report.comparisons": [{"method": "mine", "measure": "questions"}]}
    )
    assert project.finished_by() == {"questioner@mine-0"}
    row = project.runs()[-1]
    assert (row["method"], float(row["questions"])) == ("mine", 3)
    assert len(guesswhat.load_results(project.folder).games("mine", 0)) == int(row["games"])
    assert any(turn["player"].startswith("mine") for turn in project.csv("reports/tables/samples.csv"))
    reinforce = project.runs()[1]
    claims = [claim for claim in project.csv("reports/tables/claims.csv") if "mine" in claim["Claim"].split()]
    leads = [float(row[measure]) - float(reinforce[measure]) for measure in ("success", "questions")]
    assert sorted(abs(float(claim["Estimate"])) for claim in claims) == pytest.approx(
        sorted(abs(lead) for lead in leads), abs=0.01
    )
    assert project.stages_run_by("repro") == set()

    project.set({"questioners.mine.turns": 2})
    with pytest.raises(guesswhat.GuessWhatError, match=r"questioner@mine-0\.questioner\.turns"):
        guesswhat.load_results(project.folder)
    project.append("plugins/mine.py")
    assert project.jobs_run_by("repro") == {"questioner@mine-0"}
    assert float(project.runs()[-1]["questions"]) == 2
    project.set({"questioners": {}, "report.comparisons": None})
    project.run("dvc", "repro")
    assert project.runs()[-1]["method"] == "plus"


def test_a_run_has_one_figure_at_a_level_of_noise_wherever_it_is_measured(project, plugins):
    plugins("mine", DOCUMENTED["mine"])
    (project.folder / "plugins/mine.py").write_text(DOCUMENTED["mine"])
    for name in set(METHODS) - {"dynamic"}:
        drop_entry(project.folder / "params.yaml", name)
    project.set({"method": "dynamic", "questioners": {"mine": MINE}, "evaluate.oracle_noise": [0.3, 0]})
    assert "rl@dynamic-0" not in project.finished_by()
    levels = guesswhat.load_results(project.folder).runs.set_index("method")
    assert (levels["success_at_noise_0.3"] < levels["success"]).all()
    assert (project.folder / "reports/plots/noise.png").exists()

    project.set({"game.oracle_noise": 0.3, "methods.dynamic.question_cost": 0.05, "seeds": [0, 1]})
    assert project.finished_by() >= runs_of("dynamic")
    results = guesswhat.load_results(project.folder)
    runs = results.runs.set_index(["seed", "method"])
    for name in ("supervised", "mine"):
        assert runs["success"][0, name] == levels["success_at_noise_0.3"][name]
        assert runs["success_at_noise_0"][0, name] == levels["success"][name]
    best = Curve.load(project.folder / "data/runs/dynamic/1").best
    assert best["valid_success"] == pytest.approx(runs["valid_success"][1, "dynamic"], abs=1e-4)
    assert results.curves.query("seed == 1 and epoch > 0")["valid_reward"].max() == pytest.approx(
        best["valid_reward"], abs=1e-4
    )
    assert "30%" in project.json("reports/metrics.json")["data"]

    agent = guesswhat.load_agent(project.folder / "data/runs/dynamic/1")
    games = results.games("dynamic", 1)
    assert guesswhat.score(project.folder, agent).games.equals(games)
    scripts = iter(games["dialogue"])

    def repeat(views):
        if not views[0].dialogue:
            repeat.script = [*(question for question, _ in next(scripts)), None]
        return [repeat.script.pop(0)]

    pd.testing.assert_frame_equal(guesswhat.score(project.folder, repeat, agent, batch_size=1).games, games)
    assert guesswhat.score(project.folder, bind_arguments(MINE["ask"], MINE)).games.equals(
        results.games("mine", 0)
    )
