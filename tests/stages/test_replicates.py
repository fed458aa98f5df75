"""Independent replicates, through real DVC: each seed has its own Oracle, Guesser and QGen."""

import re
from pathlib import Path

import pytest

import guesswhat
from guesswhat.play.project import TrainedProject
from tests.support.project import MODELS, Project, runs_of
from tests.support.simulated import rows_by

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("replicates")]

METHODS = {
    "reinforce": {"schedule": "single", "tau": 1.0},
    "again": {"schedule": "single", "tau": 1.0, "reseed": 1},
    "frozen": {"schedule": "single", "tau": 1.0, "freeze": "qgen", "control_for": "reinforce"},
}
SETTINGS = {"seeds": [2, 1], "methods": METHODS, "rl.epochs": 1}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("replicates"), SETTINGS)
    project.run("guesswhat", "run")
    project.commit()
    return project


def test_the_seeds_share_no_model_and_the_methods_of_one_seed_share_all(study):
    for model in ("oracle", "guesser", "qgen"):
        assert study.weights(f"models/2/{model}", model) != study.weights(f"models/1/{model}", model)
    for seed, models in ((2, "models/2"), (1, "models/1")):
        oracle = study.weights(f"{models}/oracle", "oracle")
        assert {study.weights(f"runs/{method}/{seed}", "oracle") for method in METHODS} == {oracle}
        assert oracle != study.weights("models/other_oracle", "oracle")
        assert study.weights(f"runs/frozen/{seed}", "qgen") == study.weights(f"{models}/qgen", "qgen")
        assert study.weights(f"runs/again/{seed}", "qgen") != study.weights(f"runs/reinforce/{seed}", "qgen")
    assert study.stages_run_by("repro") == set()


def test_each_seed_has_a_supervised_row_which_is_where_its_runs_start(study):
    rows = [run for run in study.runs() if run["method"] == "supervised"]
    assert [run["seed"] for run in rows] == ["2", "1"]
    for run in rows:
        start = study.json(f"data/runs/reinforce/{run['seed']}/curve.json")["epochs"][0]
        assert float(run["valid_success"]) == pytest.approx(start["valid_success"], abs=1e-4)
    assert rows[0]["valid_success"] != rows[1]["valid_success"]
    assert rows_by("Method", study.folder / "reports/tables/table1.csv")["Supervised"]["Seeds"] == "2"


def test_a_declared_control_is_judged_over_the_seeds(study):
    control = rows_by("Kind", study.folder / "reports/tables/claims.csv")["control"]
    assert (control["Seeds"], control["Differences from the control"]) == ("2", "freeze")


@pytest.mark.parametrize(
    ("folder", "method", "seed"),
    [
        ("runs/reinforce/1", "reinforce", 1),
        ("models/1", "supervised", 1),
        ("models/2", "supervised", 2),
        ("models", "supervised", 2),
    ],
)
def test_a_loaded_agent_plays_with_the_oracle_of_its_seed(study, folder, method, seed):
    agent = guesswhat.load_agent(study.folder / "data" / folder)
    assert (agent.card["method"], agent.card["seed"]) == (method, seed)
    reported = guesswhat.load_results(study.folder).games(method, seed)
    assert guesswhat.score(study.folder, agent).games["dialogue"].tolist() == reported["dialogue"].tolist()
    shown = TrainedProject(study.folder, Path("unused")).run(method, seed).players
    stored = guesswhat.load_agent(study.folder / f"data/runs/again/{seed}").players.oracle
    for players in (agent.players, shown):
        assert players.oracle.embedding.weight.equal(stored.embedding.weight)


def test_a_replicate_is_the_same_in_any_place_of_the_list_and_after_a_kill(study, tmp_path):
    project = Project.create(
        tmp_path, SETTINGS | {"seeds": [1, 2], "methods": {"reinforce": METHODS["reinforce"]}}
    )
    project.kill_at("qgen@2, epoch 2", "dvc", "repro", "qgen")
    project.run("dvc", "repro")
    assert re.search(r"qgen@2: going on after epoch [1-7]", project.log)
    assert "stopped by the limit on its epochs" in project.log
    resumed, undisturbed = project.results(), study.results()
    runs = [path for path in resumed if path.is_relative_to("data/runs") or "played" in path.parts]
    assert len(runs) == 14
    assert [path for path in runs if resumed[path] != undisturbed[path]] == []


def test_all_seeds_are_alike(study, tmp_path):
    project = study.copy(tmp_path / "copy")
    for seeds in ([1, 2], [1]):
        project.set({"seeds": seeds})
        assert project.jobs_run_by("repro") == {"agent"}
        assert [int(run["seed"]) for run in project.runs()] == seeds * 4
    project.set({"seeds": [0, 1, 2]})
    new = {f"{stage}@0" for stage in (*MODELS, "supervised")} | runs_of(*METHODS)
    assert project.jobs_run_by("repro") == new | {"agent"}
    project.set({"oracle.epochs": 1})
    oracles = {"other_oracle", "oracle@0", "oracle@1", "oracle@2"}
    assert project.jobs_run_by("repro", "oracle", "guesser", "qgen") == oracles
