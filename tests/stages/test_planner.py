"""The planner, the detector and players that see, through real DVC."""

import json
import shutil
from dataclasses import replace

import pytest
import timm
import torch

import guesswhat
from guesswhat.config.settings import DecodingSettings
from guesswhat.data.table import read_table, to_games
from guesswhat.game.text import candidates
from guesswhat.play.modes import Watch
from guesswhat.play.project import TrainedProject
from tests.support.project import ONE_METHOD, Project

pytestmark = pytest.mark.slow

PLANNER = {"questioners": {"planner": {"ask": "planner", "decoding": {"stop_at": 0.8}}}, "method": "planner"}


def assert_one_game_everywhere(project, method, tmp_path):
    """The report, `score`, the page and a copy of the exported agent play the same games."""
    reported = guesswhat.load_results(project.folder).games(method, 0)
    agent = guesswhat.load_agent(shutil.copytree(project.folder / "data/agent", tmp_path / method))
    for own in (agent, guesswhat.load_agent(project.folder / f"data/runs/{method}/0")):
        assert guesswhat.score(project.folder, own).games.equals(reported)
    shown = TrainedProject(project.folder, tmp_path / "played.jsonl")
    games = to_games(read_table(project.folder / "data/games/test.parquet"))
    for game, (_, row) in list(zip(games, reported.iterrows(), strict=True))[:24:4]:
        talk = agent.start(shown.pictures.open(game.picture), candidates(game.objects))
        while question := talk.ask():
            talk.listen(talk.oracle(question, game.target))
        [board] = Watch(shown, game, game.target, [(method, 0)], 0).boards
        assert talk.dialogue == board.dialogue == row["dialogue"]
        assert game.objects[talk.guess()].id == game.objects[board.guess].id == row["guess"]
    return agent, shown, games


def test_the_planner_gets_a_row_and_is_exported_and_plays_one_game_everywhere(project, tmp_path):
    project.set(PLANNER)
    assert project.finished_by() == {"learn@planner-0", "questioner@planner-0", "agent"}
    assert project.json("data/detections.json")["detector"] is None
    runs = guesswhat.load_results(project.folder).runs.set_index("method")
    assert runs["success"]["planner"] > runs["success"]["supervised"] + 10
    newest_columns = ["idle_questions", "cut_turns", "unknown_word_questions", "commonest_unknown_words"]
    newest_columns += ["last_valid_success", "lost_to_ambiguity", "lost_by_guesser"]
    assert list(runs.columns[-7:]) == newest_columns
    lost = runs["lost_to_ambiguity"] + runs["lost_by_guesser"]
    assert lost.tolist() == pytest.approx((100 - runs["success"]).tolist(), abs=0.001)
    assert runs["lost_by_guesser"].max() > 0
    assert runs["idle_questions"].between(1, 99).all()
    assert project.json("reports/metrics.json")["success"] == runs["success"]["planner"]
    agent, _, _ = assert_one_game_everywhere(project, "planner", tmp_path)
    never_sure = guesswhat.score(project.folder, replace(agent, decoding=DecodingSettings()))
    assert runs["questions"]["planner"] < never_sure.games["questions"].mean() - 0.5
    assert "guesswhat play --agent" in (project.folder / "data/agent/README.md").read_text()


@pytest.mark.full
def test_the_planner_is_learned_again_only_when_its_inputs_change(project):
    project.set(PLANNER)
    project.finished_by("learn")
    learned = project.weights("runs/planner/0", "guesser")
    project.set({"evaluate.max_questions": 3})
    assert "learn@planner-0" not in project.finished_by("agent")
    project.set({"oracle.seed": 5})
    assert "learn@planner-0" in project.finished_by("learn")
    assert project.weights("runs/planner/0", "guesser") == learned  # the Oracle has no part in it


@pytest.mark.full
def test_a_planner_with_no_question_to_ask_is_left_out_of_the_report_with_the_reason(tmp_path):
    no_words = {"data.scenes": 60, "data.min_word_count": 10_000, "seeds": [0, 1]}
    report = {
        "report.methods": ["planner", "dynamic"],
        "report.comparisons": [{"method": "dynamic", "against": "planner", "primary": True}],
    }
    project = Project.create(tmp_path / "project", PLANNER | ONE_METHOD | no_words | report)
    note = "The row of planner is left out, because it can ask only recorded questions"
    assert note in project.run("guesswhat", "run")
    assert {run["method"] for run in project.runs()} == {"supervised", "dynamic"}
    for page in ("index.html", "summary.md", "table1.md", "table1.tex"):
        assert note in (project.folder / "reports" / page).read_text()
    assert project.stale() == set()
    with pytest.raises(guesswhat.GuessWhatError, match="planner is left out, because"):
        guesswhat.load_agent(project.folder / "data/runs/planner/0")
    assert set(TrainedProject(project.folder, tmp_path / "played.jsonl").seeds) == {"supervised", "dynamic"}

    study = tmp_path / "study"
    shutil.copytree(project.folder / "reports", study / "reports")
    shutil.copy(project.folder / "params.yaml", study)
    project.run("guesswhat", "summarize", str(study))
    assert "The row of planner is left out" in (study / "reports/summary.md").read_text()

    project.set({"method": "planner", "report.methods": ["planner"]})
    (project.folder / "reports/table1.md").unlink()
    assert "params.yaml: method: planner is left out, because" in project.run("dvc", "repro", fails=True)
    assert note in (project.folder / "reports/table1.md").read_text()

    project.set({"data.min_word_count": 1})
    assert "left out" not in project.run("guesswhat", "run")
    assert "planner" in {run["method"] for run in project.runs()}


@pytest.mark.full
def test_players_that_see_and_count_play_one_game_everywhere(tmp_path):
    torch.save(timm.create_model("test_resnet").state_dict(), weights := tmp_path / "weights.pth")
    seeing = {"features.backbone": "test_resnet", "features.weights": str(weights), "features.objects": True}
    asking = {"data.colours": True, "data.ordinals": True, "data.scenes": 120}
    project = Project.create(
        tmp_path / "project", ONE_METHOD | seeing | asking | PLANNER | {"method": "dynamic"}
    )
    project.finished_by()
    agent, shown, test_games = assert_one_game_everywhere(project, "dynamic", tmp_path)
    game = test_games[0]
    assert agent.players.oracle.sizes.box == agent.players.guesser.sizes.box == 8 + 25 + 96
    questions, objects, size = (
        ["is it red?", "is it the first from the left?"],
        candidates(game.objects),
        game.picture.size,
    )
    talk, whole = (
        agent.start(picture := shown.pictures.open(game.picture), objects),
        {"picture": picture, "objects": objects},
    )
    assert agent.answer(questions, objects[:2], size, **whole) == list(map(talk.oracle, questions, (0, 1)))
    assert agent.belief([], objects, size, picture=picture) == pytest.approx(talk.belief())
    for key in whole:
        with pytest.raises(guesswhat.GuessWhatError, match=f"^{key}: "):
            agent.answer(questions, objects[:2], size, **whole | {key: None})

    seen = []
    score = guesswhat.score(project.folder, guess=lambda views: seen.extend(views) or [0], games=1)
    [sampled] = [each for each in test_games if each.id == score.games["game"][0]]
    assert [view.crops.shape for view in seen] == [(len(sampled.objects), 96)]
    project.set({"method": "planner"})
    project.finished_by()
    assert_one_game_everywhere(project, "planner", tmp_path)


@pytest.mark.full
def test_on_photos_the_detector_runs_only_for_those_that_use_it(real_data, tmp_path):
    content = json.loads((real_data / "photos/annotations/instances_test.json").read_text())
    content["images"] = content["images"][:30]
    (folder := tmp_path / "photos").mkdir()
    (folder / "instances.json").write_text(json.dumps(content))
    for image in content["images"]:
        shutil.copy(real_data / "photos/images" / image["file_name"], folder)
    data = {"data.source": "coco", "data.path": str(folder), "data.games_per_picture": 12}
    project = Project.create(tmp_path / "project", ONE_METHOD | data | {"features.backbone": "detections"})
    project.finished_by()
    assert project.json("data/detections.json")["found"] == {}
    table1 = project.folder / "reports/table1.md"
    assert "are given to QGen. That detector was trained on COCO, and the test pictures" in table1.read_text()
    assert_one_game_everywhere(project, "dynamic", tmp_path)

    project.set(PLANNER)
    assert project.finished_by() == {"detect", "learn@planner-0", "questioner@planner-0", "agent"}
    assert "are given to QGen and planner" in table1.read_text()
    agent, _, games = assert_one_game_everywhere(project, "planner", tmp_path)
    assert agent.card["detector"] == "facebook/detr-resnet-50"
    assert agent.sight.saved_detector == tmp_path / "planner/detector"
    assert {str(game.picture.id) for game in games} < project.json("data/detections.json")["found"].keys()
    openings = {
        row[0][0] for row in guesswhat.load_results(project.folder).games("planner", 0)["dialogue"] if row
    }
    assert len(openings) > 1  # it looks at the photo

    project.set({"questioners.planner.detections": False})
    assert "learn@planner-0" not in project.finished_by()
    assert (
        len({row[0][0] for row in guesswhat.load_results(project.folder).games("planner", 0)["dialogue"]})
        == 1
    )
