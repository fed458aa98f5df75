"""What earlier releases wrote still opens, and their projects still run.

Each archive is named after the commit that wrote it, and holds a run of that commit's `smoke` preset
(generated scenes, scripted games). They must never be written again by later code. All but 487cf33's are
projects from `guesswhat init`. Of 5371756's, `own` has a pretraining for each of the seeds 2 and 1.
In `shared` the seeds 0 and 1 have one, and a killed job has left a run of tau 1.5 recorded as tau 1.
9965f44's has two seeds of two tuned methods, one of them a plug-in.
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
from guesswhat.config.presets import NAMES, apply_preset
from guesswhat.config.settings import rl_settings_of
from guesswhat.config.yamlfile import read_yaml
from guesswhat.evaluation.tuning import tuning_of
from guesswhat.jobs.attempt import present_key_calculator
from guesswhat.play.project import TrainedProject
from guesswhat.play.server import create_app
from guesswhat.storage import layout
from guesswhat.storage.results import Results, played_path
from tests.support.imports import ROOT
from tests.support.project import METHODS, Project

# The method that each archive has exported.
EXPORTED = {
    "31a1c8c": "plus",
    "487cf33": "dynamic",
    "5371756-shared": "reinforce",
    "5371756-own": "plus",
    "9965f44": "reinforce",
}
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
        folder = paths.run_folder(run.method, run.seed)
        if run.method == "supervised":
            folder = layout.pretrained_folder(Path(), run.seed)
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
    games = played(EXPORTED[commit], agent.card["seed"])[:34]
    same = 0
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
    assert rl_settings_of(old.methods["plus"], old.rl).optimizer == "adam"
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
def test_update_migrates_params_with_their_comments_and_older_results_still_open(unpack):
    unpack("5371756-shared")
    project, runs = checked_in(), stored_runs("5371756-shared")
    project.replace("params.yaml", "\nrl:", "\n# my note\nrl:")
    project.replace("dvc.yaml", "\nplots:", "  mine: {cmd: echo mine}\n\nplots:")
    project.commit()
    assert "`guesswhat update`" in project.run("guesswhat", "run", fails=True)
    printed = project.run("guesswhat", "update")
    assert 'rl.pretraining: "shared" -> (not set)' in printed
    assert list(read_yaml(paths.GRAPH)["stages"]) == [*read_yaml(ROOT / paths.GRAPH)["stages"], "mine"]
    assert "# my note\nrl:" in paths.PARAMS.read_text()
    assert {path.name for path in Path("stages").glob("*.py")} == {
        path.name for path in ROOT.glob("stages/*.py")
    }
    assert_play_as_then(runs)


# Their results versions have been raised since. What was made from them is kept, if they come out the same.
MADE_AGAIN = dict.fromkeys(
    ["download", "prepare", "features", "qgen x2"], "the present code is not the code that made it"
)


def not_kept(printed):
    """Return the reason for each job that `update` did not keep."""
    lines = re.findall("^Not kept, because (.*): (.*)", printed, re.M)
    return {job: reason for reason, jobs in lines for job in jobs.split(", ")}


@pytest.mark.slow
def test_a_finished_project_of_release_0_1_opens_with_a_warning_and_update_keeps_what_still_holds(
    unpack, caplog
):
    unpack("9965f44")
    project = checked_in()
    assert guesswhat.load_agent("data/runs/mine/1").card["seed"] == 1
    assert "have no keys" in caplog.text
    assert "`guesswhat update`" in project.run("guesswhat", "run", fails=True)
    assert not_kept(project.run("guesswhat", "update")) == MADE_AGAIN
    assert "rl@mine-1" not in read_yaml(paths.LOCK)["stages"]
    assert project.finished_by("features") == {"download", "prepare", "features"}
    due = project.run("guesswhat", "run", "--dry-run").splitlines()[:3]
    assert due == [
        "To run again: qgen x2, because of the results version",
        "To run again: rl@reinforce x2, rl@mine x2, if the result of qgen changes",
        "To run for the first time: supervised x2, score@reinforce x2, score@mine x2, agent",
    ]
    caplog.clear()
    assert guesswhat.load_agent("data/runs/mine/1").card["seed"] == 1  # until then, the old run still opens
    assert "another release" in caplog.text
    params = load_params()
    inputs = {name: present_key_calculator().inputs_hash(params, name) for name in params.methods}
    assert [(each.holds, each.record.inputs) for each in tuning_of(params, inputs).values()] == [
        (True, inputs[name]) for name in params.methods
    ]


@pytest.mark.full
def test_the_upgraded_project_reaches_the_report_and_trains_only_what_depends_on_qgen(unpack):
    unpack("9965f44")
    project = checked_in()
    weights = {file: file.read_bytes() for file in Path("data").glob("[mr]*/*/*/*.safetensors")}
    project.run("guesswhat", "update")
    project.commit()
    ran = project.jobs_run_by("exp", "run")
    assert {name.partition("@")[0] for name in ran} == {
        "download",
        "prepare",
        "features",
        "qgen",
        "rl",
        "supervised",
        "score",
        "agent",
    }
    assert len(weights) == 20
    kept = {file for file in weights if file.read_bytes() == weights[file]}
    assert kept == {file for file in weights if "models" in file.parts and "qgen" not in file.parts}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "lost", "reason"),
    [
        ("setting", "rl@reinforce x2", "of a change in methods.reinforce.tau"),
        *(
            pytest.param(*case, marks=pytest.mark.full)
            for case in [
                ("prompt", "rl@mine x2", "of a change in plugins/prompt.txt"),
                ("code now", "rl@reinforce x2, rl@mine x2", "the present code is not the code that made it"),
                ("code then", "rl@reinforce x2, rl@mine x2", "nothing shows that the released code made it"),
            ]
        ),
    ],
)
def test_update_keeps_no_run_of_other_settings_or_code(unpack, change, lost, reason):
    unpack("9965f44")
    project = checked_in()
    if change == "setting":
        project.set({"methods.reinforce.tau": 1.2})
    elif change == "prompt":
        Path("plugins/prompt.txt").write_text("newer than the runs")
    elif change == "code now":  # in a checkout, into which git has merged the new release
        for name in ("guesswhat", "stages"):
            shutil.copytree(ROOT / name, name, dirs_exist_ok=True)
        shutil.copy(ROOT / paths.GRAPH, paths.GRAPH)
        project.append("guesswhat/training/policy_gradient.py")
    else:
        deps = read_yaml(paths.LOCK)["stages"]["rl@mine-0"]["deps"]
        [md5] = [dep["md5"] for dep in deps if dep["path"] == "guesswhat/tempering.py"]
        project.replace("dvc.lock", md5, "f" * 32)
    expected = MADE_AGAIN | dict.fromkeys(lost.split(", "), reason)
    assert not_kept(project.run("guesswhat", "update")) == expected


@pytest.mark.full
def test_the_first_projects_run_to_the_report_after_update(unpack):
    unpack("31a1c8c")
    project = checked_in()
    project.run("guesswhat", "update")
    project.run("dvc", "repro")
    assert [run["method"] for run in project.runs()] == ["supervised", *METHODS]
    assert project.stages_run_by("repro") == set()
