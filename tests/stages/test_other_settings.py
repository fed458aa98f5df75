"""Other methods, models, data and presets than the default ones run all the way to the report."""

import csv
import re

import pytest

import guesswhat
from guesswhat.config.yamlfile import read_yaml
from guesswhat.data.features import Features
from tests.support.files import fingerprint
from tests.support.project import BEFORE_RL, METHODS, Project, runs_of

pytestmark = pytest.mark.slow


@pytest.mark.full
def test_plus_is_exported_and_is_marked_in_table_1(project):
    assert project.jobs_run_by("exp", "run", "-S", "method=plus") == {"agent"}
    assert project.exported_success() == pytest.approx(float(project.runs()[-1]["success"]), abs=1e-4)
    row = project.csv("reports/tables/table1.csv")[-1]
    assert row["Method"].startswith("plus")
    assert "guesser = belief" in row["differs from the paper"]
    games = guesswhat.load_results(project.folder).games("plus", 0)
    for dialogue in games["dialogue"]:
        questions = [question for question, _ in dialogue]
        assert len(set(questions)) == len(questions)
    assert any(run["success"] != run["other_oracle_success"] for run in project.runs())


@pytest.mark.full
def test_the_controls_run_as_the_docs_say(project):
    params = project.folder / "params.yaml"
    params.write_text(re.sub(r"# (\S+: \{schedule.*control_for)", r"\1", params.read_text()))
    assert project.jobs_run_by("repro") == runs_of("reinforce-twice", "guesser-only")
    controls = [claim for claim in project.csv("reports/tables/claims.csv") if claim["Kind"] == "control"]
    assert [claim["Seeds"] for claim in controls] == ["1", "1"]
    assert project.weights("runs/guesser-only/0", "qgen") == project.weights("models/0/qgen", "qgen")
    assert project.weights("runs/guesser-only/0", "guesser") != project.weights("models/0/guesser", "guesser")


@pytest.mark.full
def test_a_new_entry_in_methods_is_a_new_row(tmp_path):
    methods = {"hot": {"schedule": "single", "tau": 2}}
    project = Project.create(tmp_path, {"methods": methods, "method": "hot", "seeds": [4, 7]})
    project.run("dvc", "repro")
    runs = project.runs()[2:]
    assert [(run["method"], run["seed"]) for run in runs] == [("hot", "4"), ("hot", "7")]
    curves = project.csv("reports/curves/rl.csv")
    assert ("hot", "7", "3") in [(row["method"], row["seed"], row["epoch"]) for row in curves]
    row = project.csv("reports/tables/table1.csv")[-1]
    assert (row["Method"].split()[0], row["Seeds"]) == ("hot", "2")
    assert row["Method"] != "hot"  # it is marked as not from the paper
    mean = (float(runs[0]["success"]) + float(runs[1]["success"])) / 2
    assert float(row["Test %: mean"]) == pytest.approx(mean, abs=1e-3)
    best = max(runs, key=lambda run: float(run["valid_success"]))
    assert project.json("data/agent/agent.json")["seed"] == int(best["seed"])


@pytest.mark.full
@pytest.mark.parametrize(
    ("decoder", "more"),
    [
        ("bidirectional", []),
        ("bidirectional", ["-S", "qgen.second_pass=2", "-S", "evaluate.beam=3"]),
        ("right-to-left", []),
    ],
)
def test_another_decoder_runs_to_the_report_and_retrains_neither_oracle_nor_guesser(project, decoder, more):
    ran = project.jobs_run_by("exp", "run", "-S", f"qgen.decoder={decoder}", *more)
    assert ran == {"qgen@0", "supervised@0", *runs_of(*METHODS), "agent"}
    has_no_perplexity = re.search(r"perplexity \| +\|", (project.folder / "reports/table1.md").read_text())
    assert bool(has_no_perplexity) == (decoder == "bidirectional")
    assert project.json("data/agent/agent.json")["evaluate"]["beam"] == (3 if more else 1)
    assert project.exported_success() == pytest.approx(
        project.json("reports/metrics.json")["success"], abs=1e-4
    )


@pytest.mark.full
def test_the_study_plays_the_projects_games(project, tmp_path):
    project.run("python", "-m", "stages.study", "--epochs", "3", "--out", str(tmp_path))
    with (tmp_path / "decoders.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len({(row["decoder"], row["beam"]) for row in rows}) == 8
    assert any(row["before_rl"] != row["after_rl"] for row in rows)
    assert "scripted games" in (tmp_path / "decoders.md").read_text()


@pytest.mark.full
def test_the_lstm_models_run_to_the_report(project):
    ran = project.jobs_run_by("exp", "run", "-S", "qgen.model=lstm", "-S", "guesser.model=lstm")
    assert ran & BEFORE_RL == {"qgen@0", "guesser@0"}
    assert "| qgen.model | lstm | seq2seq |" in (project.folder / "reports/about.md").read_text()
    settings = guesswhat.load_agent(project.folder / "data/agent").card["settings"]
    assert (settings["qgen"]["model"], settings["guesser"]["model"]) == ("lstm", "lstm")
    reported = project.json("reports/metrics.json")["success"]
    assert project.exported_success() == pytest.approx(reported, abs=1e-4)


@pytest.mark.full
@pytest.mark.parametrize(
    ("folder", "source", "backbone", "games"),
    [
        ("games-with-photos", "guesswhat", "resnet50.a1_in1k", 2),
        ("games", "guesswhat", "none", 17),
        ("coco", "coco", "resnet50.a1_in1k", 832),
    ],
)
def test_real_files_run_to_the_report(tmp_path, real_data, folder, source, backbone, games):
    before = fingerprint(real_data / folder)
    changes = {"data.source": source, "data.path": str(real_data / folder), "features.backbone": backbone}
    project = Project.create(
        tmp_path, changes | {"questioners": {"planner": {"ask": "planner", "detections": False}}}
    )
    project.run("dvc", "repro")
    rows = 6 if folder == "games-with-photos" else 7  # its training games are too few for the planner
    assert [int(run["games"]) for run in project.runs()] == [games] * rows
    assert Features.load(tmp_path / "data/features.safetensors").size == (0 if backbone == "none" else 2048)
    assert len(list((tmp_path / "reports/private/samples").glob("*.jpg"))) == min(games, 9)
    assert fingerprint(real_data / folder) == before


@pytest.mark.full
def test_under_released_the_four_rows_are_four_runs_of_as_many_games_and_the_agent_plays(tmp_path):
    project = Project.create(tmp_path)
    smoke = read_yaml(tmp_path / "params.yaml")
    project.run("guesswhat", "preset", "released")
    project.set({"data": smoke["data"], "features.backbone": "none", "rl.epochs": 2, "rl.threads": 1})
    for model in ("oracle", "guesser", "qgen"):
        for key, value in smoke[model].items():
            if key.endswith(("_size", "lr", "epochs")):
                project.set({f"{model}.{key}": value})
    project.run("guesswhat", "run")
    assert "plain engine" not in project.log
    assert len({project.weights(f"runs/{name}/0") for name in METHODS[:4]}) == 4
    last_epochs = [project.json(f"data/runs/{name}/0/curve.json")["epochs"][-1] for name in METHODS[:4]]
    assert len({epoch["games"] for epoch in last_epochs}) == 1
    assert "no verdict on tempering" in (tmp_path / "reports/summary.md").read_text()
    assert project.exported_success() == pytest.approx(
        project.json("reports/metrics.json")["success"], abs=1e-3
    )
