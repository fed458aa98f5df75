"""What earlier releases wrote still opens, and their projects still run.

Each archive is named after the commit that wrote it, and holds a run of that commit's `smoke` preset
(generated scenes, scripted games) without the pictures. That of 31a1c8c is a project from its
`guesswhat init`. They must never be written again by later code.
"""

import gzip
import json
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from PIL import Image

import guesswhat
from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.config.settings import GameSettings, settings_of
from guesswhat.data.games.features import Features
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.evaluation.scoring import Evaluator
from guesswhat.game.players import Players
from guesswhat.models.common.storage import load_decoding
from guesswhat.play.project import TrainedProject
from guesswhat.play.server import create_app
from guesswhat.presets import NAMES, apply_preset
from guesswhat.storage.results import Results, played_path
from stages.report import main as report
from tests.support.imports import ROOT
from tests.support.project import METHODS, Project, drop_entry

EXPORTED = {"31a1c8c": "plus", "487cf33": "dynamic"}
SAME = 0.97  # the share of games that must come out the same: another processor can break a tie otherwise


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    def into_the_working_folder(commit):
        with tarfile.open(Path(__file__).with_name(f"{commit}.tar.xz")) as archive:
            archive.extractall(tmp_path / "project", filter="data")
        monkeypatch.chdir(tmp_path / "project")

    return into_the_working_folder


def played(folder, method):
    with gzip.open(played_path(folder, method, 0)) as file:
        return [json.loads(line) for line in file]


def outcome(game):
    return [(turn["question"], turn["answer"]) for turn in game["qas"]], game["guess_object_id"]


@pytest.mark.parametrize(
    ("commit", "method"), [*EXPORTED.items(), *((each, "supervised") for each in EXPORTED)]
)
@pytest.mark.slow
def test_stored_models_play_the_games_that_they_played_then(unpack, tmp_path, commit, method):
    unpack(commit)
    folders = (paths.QGEN, paths.GUESSER) if method == "supervised" else [paths.run(method, 0)] * 2
    vocabulary = Vocabulary.load(paths.VOCABULARY)
    players = Players.load(vocabulary, paths.ORACLE, *folders)
    evaluator = Evaluator(
        paths.GAMES, vocabulary, Features.load(paths.FEATURES), GameSettings(), torch.device("cpu")
    )
    run = evaluator.score(players, method, 0, tmp_path, decoding=load_decoding(*folders))

    then, now = played(paths.EVALUATION, method), played(tmp_path, method)
    assert sum(outcome(a) == outcome(b) for a, b in zip(then, now, strict=True)) >= SAME * len(then)
    [stored] = [each for each in Results.load(paths.EVALUATION).runs if each.method == method]
    assert run.success == pytest.approx(stored.success, abs=100 * (1 - SAME))


@pytest.mark.parametrize("commit", EXPORTED)
@pytest.mark.slow
def test_an_exported_agent_asks_what_it_asked_then(unpack, commit):
    unpack(commit)
    agent, games, same = (
        guesswhat.load_agent("data/agent"),
        played(paths.EVALUATION, EXPORTED[commit])[:34],
        0,
    )
    for game in games:
        picture = Image.new("RGB", (game["image"]["width"], game["image"]["height"]))
        ids = [each["id"] for each in game["objects"]]
        talk = agent.start(picture, [(each["category"], each["bbox"]) for each in game["objects"]])
        while question := talk.ask():
            talk.listen(talk.oracle(question, ids.index(game["object_id"])))
        same += (talk.dialogue, ids[talk.guess()]) == outcome(game)
    assert same >= SAME * len(games)


@pytest.mark.parametrize("commit", EXPORTED)
def test_the_routes_of_play_serve_a_stored_project(unpack, commit):
    unpack(commit)
    client = create_app(TrainedProject(Path(), Path("played.jsonl"))).test_client()
    assert {"supervised", EXPORTED[commit]} <= set(client.get("/api/arena").json["methods"])
    assert client.get("/api/scenes/0/picture").mimetype == "image/jpeg"
    game = client.post("/api/games", json={"mode": "watch", "scene": 0}).json
    assert 0 <= game["boards"][0]["guess"] < len(client.get("/api/scenes/0").json["objects"])
    assert client.post(f"/api/games/{game['id']}", json={"move": "save"}).json["saved"]


@pytest.mark.slow
def test_the_report_is_written_from_stored_results(unpack):
    unpack("31a1c8c")
    assert CliRunner().invoke(report).exit_code == 0
    stored = {run.method: run.success for run in Results.load(paths.EVALUATION).runs}
    assert json.loads(Path("reports/metrics.json").read_text())["table1"] == pytest.approx(stored, abs=0.01)


@pytest.mark.parametrize("preset", NAMES)
@pytest.mark.slow
def test_the_older_keys_of_params_mean_what_the_new_ones_do(unpack, preset):
    unpack("31a1c8c")
    new = Path(shutil.copy(ROOT / "params.yaml", "new.yaml"))
    drop_entry(new, "reinforce-matched")
    for path in (paths.PARAMS, new):
        apply_preset(preset, path)
    old, new = load_params(), load_params(new)
    assert old.methods["plus"].decoding.stop_at == 0.99
    assert settings_of(old.methods["plus"], old.rl).optimizer == "adam"
    # No preset sets these two. The project chose the first, and the second had another default.
    assert replace(old, method=new.method, rl=replace(old.rl, cuda_graph="auto")) == new


def updated_project(unpack):
    unpack("31a1c8c")
    shutil.move("data", "../data")
    project = Project(Path.cwd())
    project.run("git", "init", "--quiet")
    project.commit()
    project.run("guesswhat", "update")
    assert not project.run("git", "status", "--porcelain", "params.yaml")
    return project


@pytest.mark.slow
def test_update_gives_a_project_from_init_the_present_pipeline(unpack):
    project = updated_project(unpack)
    assert project.stages_run_by("repro", "check") == {"check"}
    assert {path.name for path in Path("stages").glob("*.py")} == {
        path.name for path in ROOT.glob("stages/*.py")
    }


@pytest.mark.full
def test_a_project_from_init_runs_to_the_report_after_update(unpack):
    project = updated_project(unpack)
    project.run("dvc", "repro")
    assert [run["method"] for run in project.runs()] == ["supervised", *METHODS]
    assert project.stages_run_by("repro") == set()
    ran = project.stages_run_by("exp", "run", "-S", "guesser.stop_at=0.9")
    assert "evaluate" in ran
    assert not ran & {"guesser", "belief", "qgen"}
