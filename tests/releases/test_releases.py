"""What earlier releases wrote still opens, and their projects still run.

Each archive is named after the commit that wrote it, and holds a run of that commit's `smoke` preset
(generated scenes, scripted games). They must never be written again by later code. All but 487cf33's are
projects from `guesswhat init`. Of 5371756's, `own` has a pretraining for each of the seeds 2 and 1.
In `shared` the seeds 0 and 1 have one, and a killed job has left a run of tau 1.5 recorded as tau 1.
"""

import gzip
import json
import re
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

import guesswhat
from guesswhat.cli.update import migrate_params
from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.config.settings import settings_of
from guesswhat.config.yamlfile import read_yaml
from guesswhat.play.project import TrainedProject
from guesswhat.play.server import create_app
from guesswhat.presets import NAMES, apply_preset
from guesswhat.storage import layout
from guesswhat.storage.results import Results, played_path
from tests.support.imports import ROOT
from tests.support.project import METHODS, Project

EXPORTED = {"31a1c8c": "plus", "487cf33": "dynamic", "5371756-shared": "reinforce", "5371756-own": "plus"}
SAME = 0.97  # the share of games that must come out the same: another processor can break a tie otherwise


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    def into_the_working_folder(commit):
        with tarfile.open(Path(__file__).with_name(f"{commit}.tar.xz")) as archive:
            archive.extractall(tmp_path / "project", filter="data")
        monkeypatch.chdir(tmp_path / "project")

    return into_the_working_folder


def played(method, seed):
    with gzip.open(played_path(paths.EVALUATION, method, seed)) as file:
        return [json.loads(line) for line in file]


def outcome(game):
    return [(turn["question"], turn["answer"]) for turn in game["qas"]], game["guess_object_id"]


def assert_play_as_then(runs):
    for run, then in runs:
        folder = paths.run(run.method, run.seed)
        if run.method == "supervised":
            folder = layout.pretrained(Path(), run.seed)
        score = guesswhat.score(".", guesswhat.load_agent(folder))
        now = zip(score.games["dialogue"], score.games["guess"], strict=True)
        assert sum(outcome(a) == b for a, b in zip(then, now, strict=True)) >= SAME * len(then)
        assert score.success == pytest.approx(run.success, abs=100 * (1 - SAME))


def stored_runs(commit):
    runs = Results.load(paths.EVALUATION).runs
    return [
        (run, played(run.method, run.seed)) for run in runs if run.method in ("supervised", EXPORTED[commit])
    ]


@pytest.mark.parametrize("commit", EXPORTED)
@pytest.mark.slow
def test_stored_models_play_the_games_that_they_played_then(unpack, commit):
    unpack(commit)
    if not paths.PARAMS.exists():  # the oldest archive has only the results
        shutil.copy(ROOT / paths.PARAMS, paths.PARAMS)
    runs = stored_runs(commit)
    assert len(runs) >= 2
    assert_play_as_then(runs)


@pytest.mark.parametrize("commit", EXPORTED)
@pytest.mark.slow
def test_an_exported_agent_asks_what_it_asked_then(unpack, commit):
    unpack(commit)
    agent = guesswhat.load_agent("data/agent")
    games, same = played(EXPORTED[commit], agent.card["seed"])[:34], 0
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


@pytest.mark.parametrize("preset", NAMES)
@pytest.mark.slow
def test_the_older_keys_of_params_mean_what_the_new_ones_do(unpack, preset):
    unpack("31a1c8c")
    new = Path(shutil.copy(ROOT / "params.yaml", "new.yaml"))
    migrate_params()
    for path in (paths.PARAMS, new):
        apply_preset(preset, path)
    old, new = load_params(), load_params(new)
    assert old.methods["plus"].decoding.stop_at == 0.99
    assert settings_of(old.methods["plus"], old.rl).optimizer == "adam"
    # No preset sets these. The project chose the first, the second had another default, and the third is new.
    assert (
        replace(old, method=new.method, rl=replace(old.rl, cuda_graph="auto"), questioners=new.questioners)
        == new
    )


def checked_in():
    project = Project(Path.cwd())
    project.run("git", "init", "--quiet")
    project.commit()
    return project


@pytest.mark.slow
def test_update_migrates_params_with_their_comments_and_keeps_only_true_runs(unpack):
    unpack("5371756-shared")
    project, runs = checked_in(), stored_runs("5371756-shared")
    project.replace("params.yaml", "\nrl:", "\n# my note\nrl:")
    project.replace("dvc.yaml", "\nplots:", "  mine: {cmd: echo mine}\n\nplots:")
    project.commit()
    assert "`guesswhat update`" in project.run("guesswhat", "run", fails=True)
    printed = project.run("guesswhat", "update")
    assert 'rl.pretraining: "shared" -> (not set)' in printed
    assert project.run("dvc", "config", "cache.type") == "copy\n"
    assert list(read_yaml(paths.GRAPH)["stages"]) == [*read_yaml(ROOT / paths.GRAPH)["stages"], "mine"]
    assert "# my note\nrl:" in paths.PARAMS.read_text()
    assert {path.name for path in Path("stages").glob("*.py")} == {
        path.name for path in ROOT.glob("stages/*.py")
    }
    [kept] = re.findall("^Kept (.*)", printed, re.M)
    pretraining = "download, prepare, features, objects, qgen@0, guesser@0, belief@0, oracle@0, other_oracle"
    assert kept == f"{pretraining}, rl@plus-0, rl@reinforce-0"
    assert {name for name in project.stale() if name.endswith("-0") and "rl@" in name} == {"rl@single-0"}
    assert_play_as_then(runs)


@pytest.mark.full
def test_update_keeps_replicates_in_a_half_finished_project_but_nothing_stale(unpack):
    unpack("5371756-own")
    project, runs = checked_in(), stored_runs("5371756-own")
    assert guesswhat.load_results(".").runs["seed"].tolist() == [2, 1] * 3
    project.set({"methods.reinforce.tau": 1.2, "methods.new": {"schedule": "single", "tau": 2}})
    project.run("guesswhat", "update")
    trained = {name for name in project.finished_by() if not re.match("score|supervised", name)}
    assert trained == {f"rl@{name}-{seed}" for name in ("reinforce", "new") for seed in (1, 2)} | {
        "detect",
        "evaluate",
        "pages",
        "report",
        "backbone",
        "agent",
    }
    assert_play_as_then(runs)
    now = {(run["method"], int(run["seed"])): float(run["success"]) for run in project.runs()}
    for run, _ in runs:
        assert now[run.method, run.seed] == pytest.approx(run.success, abs=100 * (1 - SAME))


@pytest.mark.full
def test_the_first_projects_run_to_the_report_after_update(unpack):
    unpack("31a1c8c")
    project = checked_in()
    project.run("guesswhat", "update")
    project.run("dvc", "repro")
    assert [run["method"] for run in project.runs()] == ["supervised", *METHODS]
    assert project.stages_run_by("repro") == set()
