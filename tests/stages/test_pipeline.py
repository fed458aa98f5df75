"""The whole graph through real DVC, on the smoke preset."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import guesswhat
from guesswhat.config.yamlfile import read_yaml
from guesswhat.data.features import Features
from guesswhat.data.sources.layouts import read_games
from guesswhat.data.table import read_table, to_games
from guesswhat.data.tensors import Games
from guesswhat.game.batch import Batch
from guesswhat.game.fast.choice import new_engine
from guesswhat.play.project import TrainedProject
from tests.support.files import fingerprint
from tests.support.project import BEFORE_RL, METHODS, Project, runs_of, stages_in

pytestmark = pytest.mark.slow


def test_a_second_repro_runs_nothing(project):
    assert project.stages_run_by("repro") == set()
    assert project.run("git", "status", "--porcelain") == ""


def test_the_report_agrees_with_the_played_games(project):
    runs = project.runs()
    assert list(runs[0])[:4] == ["method", "seed", "games", "success"]
    assert [run["method"] for run in runs] == ["supervised", *METHODS]
    columns = "method,seed,epoch,games,valid_success,train_success,train_questions,entropy,loss,"
    assert (project.folder / "reports/curves/rl.csv").read_text().startswith(columns)
    recorded = to_games(read_table(project.folder / "data/games/test.parquet"))
    table = (project.folder / "reports/table1.md").read_text()
    for run in runs:
        path = project.folder / f"data/evaluation/played/{run['method']}-0.test.jsonl.gz"
        played = [game for _, game in read_games(path)]
        assert [(g.id, g.objects, g.target) for g in played] == [
            (g.id, g.objects, g.target) for g in recorded
        ]
        success = 100 * sum(game.status == "success" for game in played) / len(played)
        assert (int(run["games"]), float(run["success"])) == (len(played), pytest.approx(success, abs=1e-4))
        assert f"| {success:.2f} |" in table
    metrics = project.json("reports/metrics.json")
    assert (metrics["method"], metrics["success"]) == ("reinforce", float(runs[1]["success"]))


def test_one_seed_settles_nothing(project):
    with (project.folder / "reports/tables/claims.csv").open() as file:
        claims = list(csv.DictReader(file))
    assert {(claim["Verdict"], claim["Interval"]) for claim in claims} == {
        ("cannot tell", "one seed"),
        ("cannot tell", "REINFORCE with as many games was not run"),
        ("cannot tell", "REINFORCE with QGen frozen was not run"),
    }
    assert "| rl.epochs | 3 | 80 |" in (project.folder / "reports/about.md").read_text()


def test_the_checkpoint_tested_is_the_best_on_validation(project):
    for run in project.runs()[1:]:
        epochs = project.json(f"data/runs/{run['method']}/0/curve.json")["epochs"][1:]
        assert float(run["valid_success"]) == pytest.approx(max(e["valid_success"] for e in epochs), abs=1e-4)


def exported_success(project):
    data = project.folder / "data"
    agent = guesswhat.load_agent(str(data / "agent"))
    games, features = (
        Games.load(data / "games", "test", agent.vocabulary),
        Features.load(data / "features.safetensors"),
    )
    engine = new_engine(agent._players, agent._rules, search=agent._search)
    return 100 * float(engine.play(Batch.of(games, features, torch.device("cpu"))).won.double().mean())


def test_the_exported_agent_scores_what_the_report_says(project):
    assert guesswhat.load_agent(project.folder / "data/agent").card["method"] == "reinforce"
    assert exported_success(project) == pytest.approx(
        project.json("reports/metrics.json")["success"], abs=1e-4
    )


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


def test_a_warm_experiment_on_the_method_retrains_nothing(project):
    [dynamic] = [run for run in project.runs() if run["method"] == "dynamic"]
    printed = project.run("dvc", "exp", "run", "-n", "tried", "-S", "method=dynamic")
    assert stages_in(printed) == {"check", "inputs", "agent", "report"}
    ending = printed.rpartition("Running stage")[2]
    assert re.search(rf"Table 1(?s:.*)Dynamic-TPG +{float(dynamic['success']):.2f}", ending)
    assert "The exported agent is dynamic, seed 0" in ending
    metrics = project.json("reports/metrics.json")
    assert (metrics["method"], metrics["success"]) == ("dynamic", float(dynamic["success"]))
    assert project.json("data/agent/agent.json")["method"] == "dynamic"
    [row] = [
        line for line in project.run("dvc", "exp", "show", "--csv").splitlines() if line.startswith("tried")
    ]
    assert f",dynamic,{metrics['success']}," in row


@pytest.mark.full
def test_plus_is_exported_and_is_marked_in_table_1(project):
    assert project.jobs_run_by("exp", "run", "-S", "method=plus") == {"agent"}
    assert exported_success(project) == pytest.approx(float(project.runs()[-1]["success"]), abs=1e-4)
    table1, beyond, *_ = (project.folder / "reports/table1.md").read_text().split("\n## ")
    [row] = [line for line in beyond.splitlines() if line.startswith("| plus (not from the paper) |")]
    assert ("| plus (not from the paper) |" in table1, row.split(" | ")[4]) == (
        True,
        "0.00",
    )  # no game has a repeat
    assert any(run["success"] != run["other_oracle_success"] for run in project.runs())


@pytest.mark.full
def test_the_controls_run_as_the_docs_say(project):
    params = project.folder / "params.yaml"
    params.write_text(re.sub(r"# (\S+: \{schedule)", r"\1", params.read_text()))
    assert project.jobs_run_by("repro") == runs_of("reinforce-twice", "guesser-only")
    assert "was not run" not in (project.folder / "reports/claims.md").read_text()
    files = project.results()
    for name, is_same in (("qgen", True), ("guesser", False)):
        paths = (
            Path(f"data/{folder}/{name}.safetensors")
            for folder in ("runs/guesser-only/0", f"models/0/{name}")
        )
        assert (len({files[path] for path in paths}) == 1) == is_same


def test_changing_dynamics_temperature_retrains_dynamic_alone(project):
    project.set({"methods.dynamic.tau_max": 4.0})
    assert project.jobs_run_by("repro") == runs_of("dynamic")


def test_comments_plumbing_the_reports_code_and_the_machines_settings_retrain_nothing(project):
    project.set({"device": "cpu", "workers": 0, "features.batch_size": 3})
    for name in ("report/tables", "config/errors", "storage/formats", "jobs/make"):
        project.append(f"guesswhat/{name}.py")
    for name in ("guesswhat/tempering", "guesswhat/config/settings", "stages/rl"):
        project.append(f"{name}.py", "# A comment.\n")
    assert project.jobs_run_by("repro") == set()
    assert {"rl@single", "pages"} < stages_in(project.log)
    assert project.run("git", "status", "--porcelain", "reports") == ""  # and it wrote the same bytes


@pytest.mark.full
def test_a_label_reaches_the_report_and_the_agent_and_retrains_nothing(project):
    assert project.jobs_run_by("exp", "run", "-S", "data.label=Shapes") == {"agent"}
    for name in ("reports/metrics.json", "data/agent/agent.json"):
        assert project.json(name)["data"] == "Shapes (generated scenes, scripted games)"


def test_a_mistyped_method_stops_a_fresh_clone_at_the_check(tmp_path):
    output = Project.create(tmp_path).run("dvc", "exp", "run", "-S", "method=dynamc", fails=True)
    assert stages_in(output) == {"check"}
    assert "method: 'dynamc' is not allowed; use one of reinforce, single, parallel, dynamic" in output
    assert "Traceback" not in output


@pytest.mark.full
def test_an_experiment_on_a_fresh_clone_gives_the_same_results(warm, tmp_path):
    project = warm.clone(tmp_path / "un clône à part")
    project.environment["PYTHONHASHSEED"] = "1"
    project.set({"workers": 0})
    ran = project.jobs_run_by("exp", "run", "-S", "method=dynamic", "agent")
    assert ran == BEFORE_RL | runs_of("dynamic") | {"agent"}
    project.run("dvc", "exp", "run", "-S", "method=dynamic")
    assert project.json("reports/metrics.json")["method"] == "dynamic"
    project.run("dvc", "exp", "run", "-S", "method=reinforce")
    if not torch.cuda.is_available():
        assert project.results() == warm.results()


def test_what_python_and_editors_leave_in_a_folder_of_code_makes_nothing_stale(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    for name in (
        "__pycache__/other.pyc",
        ".rollout.py.swp",
        "rollout.py~",
        ".DS_Store",
        ".ipynb_checkpoints/a.py",
    ):
        (file := Path("guesswhat/game", name)).parent.mkdir(exist_ok=True)
        file.write_text("litter")
    assert project.stale() == set()


@pytest.mark.full
def test_rules_of_decoding_repeat_no_pretraining_and_reach_the_agent(project):
    changes = "-Sgame.decoding.no_repeats=true", "-Sgame.decoding.stop_at=0.5"
    assert project.jobs_run_by("exp", "run", *changes, "agent") == {"agent"} | runs_of("reinforce")
    rules = guesswhat.load_agent(project.folder / "data/agent")._rules
    assert (rules.decoding.no_repeats, rules.decoding.stop_at) == (True, 0.5)
    with pytest.raises(guesswhat.GuessWhatError, match=r"differs in .*game\.decoding\.no_repeats"):
        guesswhat.load_results(project.folder)  # the report did not run
    assert "is left out, because its report did not run" in project.run(
        "guesswhat", "sweep", "game.decoding.stop_at", fails=True
    )


@pytest.mark.full
def test_a_new_entry_in_methods_is_a_new_row(tmp_path):
    methods = {"hot": {"schedule": "single", "tau": 2}}
    project = Project.create(tmp_path, {"methods": methods, "method": "hot", "seeds": [4, 7]})
    project.run("dvc", "repro")
    runs = project.runs()[2:]
    assert [(run["method"], run["seed"]) for run in runs] == [("hot", "4"), ("hot", "7")]
    assert "hot,7,3," in (project.folder / "reports/curves/rl.csv").read_text()
    assert "| hot (not from the paper) | 2 |" in (project.folder / "reports/table1.md").read_text()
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
    assert ("| QGen, perplexity |  |" in (project.folder / "reports/table1.md").read_text()) == (
        decoder == "bidirectional"
    )
    assert exported_success(project) == pytest.approx(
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
    players = guesswhat.load_agent(project.folder / "data/agent")._players
    assert [type(player).__name__ for player in players] == ["Oracle", "LstmQGen", "LstmGuesser"]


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
        project.set(
            {
                f"{model}.{key}": own
                for key, own in smoke[model].items()
                if key.endswith(("_size", "lr", "epochs"))
            }
        )
    project.run("guesswhat", "run")
    assert "plain engine" not in project.log
    assert len({project.weights(f"runs/{name}/0") for name in METHODS[:4]}) == 4
    assert (
        len({project.json(f"data/runs/{name}/0/curve.json")["epochs"][-1]["games"] for name in METHODS[:4]})
        == 1
    )
    assert "no verdict on tempering" in (tmp_path / "reports/summary.md").read_text()
    success = guesswhat.score(tmp_path, ask=guesswhat.load_agent(tmp_path / "data/agent")).success
    assert success == pytest.approx(project.json("reports/metrics.json")["success"], abs=1e-3)


def test_a_summary_of_a_copied_report_refuses_other_settings_but_takes_other_labels(warm, tmp_path):
    shutil.copytree(warm.folder / "reports", tmp_path / "reports")
    shutil.copy(warm.folder / "params.yaml", tmp_path)
    study = Project(tmp_path)
    study.set({"report.labels": {"plus": "Ours"}, "data.label": "Shapes"})
    study.run("guesswhat", "summarize", ".")
    summary = (tmp_path / "reports/summary.md").read_text()
    assert "Ours" in summary
    study.set({"methods.dynamic.tau_max": 3})
    assert "differs in rl@dynamic-0.method.tau_max" in study.run("guesswhat", "summarize", ".", fails=True)
    assert (tmp_path / "reports/summary.md").read_text() == summary


@pytest.mark.parametrize(
    "load",
    [
        lambda folder: guesswhat.load_agent(folder / "data/runs/single/0"),
        lambda folder: guesswhat.load_agent(folder / "data/models"),
        lambda folder: guesswhat.score(folder, games=1),
        guesswhat.make_env,
        guesswhat.load_results,
        lambda folder: TrainedProject(folder, folder / "played.jsonl"),
    ],
    ids=["a run", "a supervised agent", "score", "make_env", "load_results", "play"],
)
def test_every_way_to_load_refuses_results_of_other_settings_but_the_exported_agent_stands_alone(
    project, load
):
    project.set({"oracle.lr": 0.5})
    with pytest.raises(guesswhat.GuessWhatError, match=r"differs in \S*oracle\.lr"):
        load(project.folder)
    assert guesswhat.load_agent(project.folder / "data/agent").card["method"] == "reinforce"


def test_check_names_a_key_that_every_entry_overrides(project):
    project.set({f"methods.{name}.rl": {"lr": 0.01} for name in METHODS[1:]})
    project.run("python", "-m", "stages.check")
    assert project.log == ""
    project.set({"methods.reinforce.rl": {"lr": 0.01, "epochs": 1}})
    project.run("python", "-m", "stages.check")
    assert re.findall(r"(\S+) has no effect", project.log) == ["rl.lr"]
