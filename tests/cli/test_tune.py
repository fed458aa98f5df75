"""`guesswhat tune`: equal budgets, validation alone, and a report that says how each row was tuned."""

import csv
import json
import re
import shutil
from dataclasses import replace
from statistics import fmean

import pytest
from click.testing import CliRunner

from guesswhat.cli import main, tune
from guesswhat.config import paths
from guesswhat.config.params import load_params, parse_params
from guesswhat.config.presets import apply_preset
from guesswhat.config.settings import OptimizerSettings, rl_settings_of
from guesswhat.evaluation import tuning
from guesswhat.evaluation.tuning import Trial
from guesswhat.jobs.attempt import present_key_calculator
from guesswhat.report import marks
from guesswhat.report.study import Study
from guesswhat.storage.curve import Curve
from tests.support.imports import ROOT
from tests.support.project import EDIT, set_params
from tests.support.simulated import simulate

DIVERGING = 3e38  # a learning rate
MORE = {
    "methods.bonus": {"schedule": "single", "tau": 1.0, "entropy_bonus": 0.01},
    "methods.three": {"schedule": "parallel", "taus": [0.5, 1.25, 1.5]},
    "methods.again": {"schedule": "single", "tau": 1.0, "reseed": 1},
}


@pytest.fixture
def params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "params.yaml", tmp_path)
    for name in ("stages", "plugins"):
        shutil.copytree(ROOT / name, tmp_path / name)
    apply_preset(None, paths.PARAMS, 2)
    set_params(paths.PARAMS, MORE)
    return load_params()


def choose(place):
    """Write the trial at `place(entry)` into params.yaml."""
    trials = tune.plan_tuning().trials
    tune.write_choices({entry: grid[place(entry)] for entry, grid in trials.items()}, trials)
    return load_params()


def numbers_in(text):
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", text)]


def test_every_entry_gets_as_many_trials_over_the_same_rates(params):
    trials, content = tune.plan_tuning()
    assert set(trials) == set(params.methods) - {"again"}
    assert {(len(set(grid)), grid[0].learning_rate, grid[-1].learning_rate) for grid in trials.values()} == {
        (12, 1e-4, 3e-3)
    }
    entries = parse_params(content).methods
    assert len(entries) == 12 * len(trials)
    assert entries["single--0_001--1_25"].tau == 1.25
    assert entries["parallel--0_001--2_0"].taus == [1, 2]
    assert entries["three--0_001--2_0"].taus == [0.5, 1.5, 2]
    assert (entries["dynamic--0_003--2_0"].tau_min, entries["dynamic--0_003--2_0"].tau_max) == (0.5, 2)
    assert (entries["bonus--0_001--0_03"].entropy_bonus, entries["bonus--0_001--0_03"].tau) == (0.03, 1)
    assert entries["plus--0_003"].rl == replace(params.methods["plus"].rl, lr=0.003)
    assert (entries["guesser-only--0_003"].rl.guesser_lr, entries["guesser-only--0_003"].rl.lr) == (
        0.003,
        None,
    )
    assert content["seeds"] == [1001, 1002]


def test_without_tempering_the_reruns_take_the_rate_of_reinforce(params):
    apply_preset("released", paths.PARAMS)
    assert {"single", "parallel", "dynamic"}.isdisjoint(tune.plan_tuning().trials)
    chosen = choose(lambda entry: -1)
    assert (chosen.methods["single"].rl.lr, chosen.methods["single"].tau) == (0.003, 1.5)


def test_an_edge_is_found_in_the_rate_and_in_the_own_setting(params):
    trials = tuning.trials_of(params, "single")
    found = [
        tuning.edges(Trial("single", *point), trials) for point in ((3e-4, 1.5), (1e-4, 1.5), (1e-3, 2.0))
    ]
    assert found == [{}, {"learning_rate": "lowest"}, {"second_value": "highest"}]


def test_the_choices_keep_the_comments_and_a_second_tuning_has_the_same_trials(params):
    plan, comments = tune.plan_tuning(), paths.PARAMS.read_text().count("#")
    chosen = choose(lambda entry: 6)
    assert (chosen.methods["single"].rl.lr, chosen.methods["single"].tau) == (0.001, 1.25)
    assert chosen.methods["again"] == replace(chosen.methods["reinforce"], reseed=1)
    assert paths.PARAMS.read_text().count("#") == comments
    assert tune.plan_tuning() == plan


def test_entries_that_are_one_through_an_alias_each_get_their_own_choice(params):
    text = (
        paths.PARAMS.read_text()
        .replace("  single:\n", "  single: &hot\n")
        .replace("  parallel:\n", "  same: *hot\n  parallel:\n")
    )
    paths.PARAMS.write_text(text)
    methods = choose(lambda entry: -1 if entry == "same" else 0).methods
    assert (methods["single"].rl.lr, methods["single"].tau) == (0.0001, 1.25)
    assert (methods["same"].rl.lr, methods["same"].tau) == (0.003, 2.0)


def test_a_player_that_is_frozen_by_a_learning_rate_of_zero_stays_frozen(params, tmp_path):
    plain = {"schedule": "single", "tau": 1.0}
    changes = {
        "methods.no-qgen": plain | {"rl": {"lr": 0}},
        "methods.no-guesser": plain | {"rl": {"guesser_lr": 0}},
        "methods.neither": plain | {"freeze": "guesser", "rl": {"lr": 0}},
        "methods.dynamic.rl": {"lr": 0},
    }
    set_params(paths.PARAMS, changes)
    trials, content = tune.plan_tuning()
    assert {content["methods"][trial.name]["rl"]["lr"] for trial in trials["no-qgen"]} == {0}
    assert "neither is not tuned" in CliRunner().invoke(main, ["tune", "--dry-run"]).output
    chosen = choose(lambda entry: -1)
    rates = {name: (entry.rl.lr, entry.rl.guesser_lr) for name, entry in chosen.methods.items()}
    assert [rates[name] for name in ("no-qgen", "no-guesser", "neither")] == [
        (0, 0.003),
        (0.003, 0),
        (0, None),
    ]

    study = replace(simulate(tmp_path / "stored"), **Study.settings_in(chosen))
    assert "no-qgen" not in study.reruns
    choice = marks.tuned_to(study, "no-qgen")
    assert (numbers_in(choice), "Guesser" in choice, "edge" in choice) == ([0.003], True, True)
    assert marks.changes(study, "dynamic", but_tuned=True) == "rl.lr = 0.0"

    apply_preset("demo", paths.PARAMS)
    assert load_params().methods["no-qgen"].rl == OptimizerSettings(lr=0)


def test_a_qgen_that_is_frozen_for_all_entries_stays_frozen(params):
    set_params(paths.PARAMS, {"rl.lr": 0})
    chosen = choose(lambda entry: -1)
    assert chosen.methods["reinforce"].rl == OptimizerSettings(guesser_lr=0.003)
    assert chosen.methods["plus"].rl.lr == 0.003  # it has a rate of its own


def test_the_report_says_how_a_row_was_tuned_until_its_settings_change(params, tmp_path):
    def study():
        return replace(stored, **Study.settings_in(load_params()))

    def controls_tuned_like_their_methods():
        return {
            control.name for control in study().controls if "trials of tuning" not in control.unequal_keys
        }

    stored = simulate(tmp_path / "stored", scores=dict.fromkeys(("supervised", *params.methods), (50.0,)))
    choose(lambda entry: {"dynamic": 7, "parallel": 0}.get(entry, 4))
    inside = marks.tuned_to(study(), "dynamic")
    assert (numbers_in(inside), "edge" in inside) == ([0.001, 1.5], False)
    at_edge = marks.tuned_to(study(), "parallel")
    assert (numbers_in(at_edge), "edge" in at_edge) == ([0.0001, 1.25], True)
    assert marks.marked_title(study(), "parallel") == "Parallel-TPG"
    assert numbers_in(marks.tuning_note(study())) == [12, 2]  # trials and seeds
    assert "this study uses" not in marks.tuning_note(study())
    all_controls = {"reinforce-twice", "guesser-only", "reinforce-matched"}
    assert controls_tuned_like_their_methods() == all_controls
    set_params(paths.PARAMS, {"data.label": "Shapes", "seeds": [0, 1001], "methods.parallel.taus": [1, 3]})
    assert "this study uses" in marks.tuning_note(study())
    assert "not tuned" in marks.tuned_to(study(), "parallel")
    assert marks.marked_title(study(), "parallel") == "Parallel-TPG (own settings)"
    assert controls_tuned_like_their_methods() == all_controls - {"reinforce-twice"}
    set_params(paths.PARAMS, {"qgen.hidden_size": 8})
    assert study().tuned == []


def test_a_temperature_that_all_trials_shared_does_not_count_as_tuned(params, tmp_path):
    set_params(paths.PARAMS, {"tune.tau": [2.0], "tune.entropy_bonus": [0.01]})
    stored = simulate(tmp_path / "stored", scores=dict.fromkeys(("supervised", *params.methods), (50.0,)))
    choose(lambda entry: 0)
    study = replace(stored, **Study.settings_in(load_params()))
    assert numbers_in(marks.tuned_to(study, "single")) == [0.0001]
    assert marks.changes(study, "single", but_tuned=True) == "tau = 2.0"


def test_trials_can_be_shorter_than_the_runs_and_the_report_says_so(params, tmp_path):
    set_params(paths.PARAMS, {"rl.epochs": 8, "tune.epochs": 3, "methods.single.rl": {"epochs": 2}})
    trials = parse_params(tune.plan_tuning().params_yaml).methods
    epochs = {
        name.split("--")[0]: rl_settings_of(trial, load_params().rl).epochs for name, trial in trials.items()
    }
    assert (epochs["dynamic"], epochs["single"]) == (3, 2)

    tuned = choose(lambda entry: 0)
    assert rl_settings_of(tuned.methods["dynamic"], tuned.rl).epochs == 8
    assert (tuned.report.tuned["dynamic"].epochs, tuned.report.tuned["single"].epochs) == (3, None)
    study = replace(simulate(tmp_path / "stored"), **Study.settings_in(tuned))
    assert numbers_in(marks.tuning_note(study)) == [12, 2, 3]  # trials, seeds and epochs


def test_a_preset_takes_the_tuned_rates_out_of_every_entry(params):
    choose(lambda entry: 0)
    changes = apply_preset("demo", paths.PARAMS)
    assert "methods.guesser-only.rl.guesser_lr: 0.0001 -> (not set)" in changes
    after = load_params()
    assert after.report.tuned is None
    assert {name: entry.rl for name, entry in after.methods.items()} == {
        name: entry.rl for name, entry in params.methods.items()
    }
    assert [name for name in params.methods if after.methods[name] != params.methods[name]] == [
        "bonus",
        "three",
    ]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("tune.seeds", [1, 7], "tune.seeds: 1 is among `seeds`"),
        ("tune.tau", [1.0, 1.5, 2], "tune.tau[0]: 1.0 is not allowed; use a temperature above 1"),
        ("tune.entropy_bonus", [0.1], "list as many values as tune.tau"),
        ("tune.lr", [0.1, 0.1], "tune.lr: [0.1, 0.1] repeats a value"),
    ],
)
def test_an_unfair_grid_is_refused(params, key, value, message):
    set_params(paths.PARAMS, {key: value})
    result = CliRunner().invoke(main, ["tune"])
    assert (result.exit_code, message in result.output, paths.STORE.exists()) == (1, True, False)


@pytest.mark.slow
def test_the_command_lists_every_trial_and_writes_the_best_on_validation_into_params(project):
    methods = {"reinforce": {"schedule": "single", "tau": 1.0}, "single": {"schedule": "single", "tau": 1.5}}
    # The trials take seed 0, whose pretrained models the project has already.
    grid = {"seeds": [0], "lr": [1e-6, 0.002, DIVERGING], "tau": [1.25], "entropy_bonus": [0.1]}
    project.set({"methods": methods, "seeds": [1], "tune": grid})
    stored_before = set(project.folder.glob("data/store/results/*"))
    project.run("guesswhat", "tune")

    # The new runs' own curves say how well each pair of a temperature and a learning rate did.
    best_success = {}
    for result in set(project.folder.glob("data/store/results/*")) - stored_before:
        settings = json.loads((result / "origin.json").read_text())["settings"]
        trained_epochs = Curve.load(result / "output").epochs[1:]  # epoch 0 is the pretrained agent
        success = max(epoch["valid_success"] for epoch in trained_epochs)
        best_success[settings["method"]["tau"], settings["rl"]["lr"]] = success
    assert set(best_success) == {(1.0, 1e-6), (1.0, 0.002), (1.25, 1e-6), (1.25, 0.002)}

    with (project.folder / "reports/tuning.csv").open() as file:
        table = list(csv.DictReader(file))
    assert len(table) == 6
    tuned = load_params(project.folder / "params.yaml")
    for method, tau in (("reinforce", 1.0), ("single", 1.25)):
        rows = {float(row["rate"]): row for row in table if row["method"] == method}
        success = {lr: best_success[tau, lr] for lr in (1e-6, 0.002)}
        assert {lr: float(rows[lr]["validation"]) for lr in success} == pytest.approx(success, abs=1e-4)
        assert success[1e-6] != success[0.002]  # or either choice would pass
        best_lr = max(success, key=success.get)
        chosen = {lr: row["chosen"] == "true" for lr, row in rows.items()}
        assert chosen == {lr: lr == best_lr for lr in grid["lr"]}
        assert (tuned.methods[method].rl.lr, tuned.methods[method].tau) == (best_lr, tau)
        assert (tuned.report.tuned[method].trials, tuned.report.tuned[method].seeds) == (3, [0])


@pytest.mark.full
def test_tuning_trains_on_validation_alone_resumes_and_reaches_the_report(warm, tmp_path):
    project = warm.copy(tmp_path / "josé")
    methods = {
        "reinforce": {"schedule": "single", "tau": 1},
        "hot": {"schedule": "plugins.anneal:Annealed"},
        "single": {"schedule": "single", "tau": 1.5},
    }
    grid = {"seeds": [7, 8], "lr": [0.003, DIVERGING], "tau": [1.25], "entropy_bonus": [0.1]}
    project.set({"methods": methods, "tune": grid, "rl.epochs": 2})
    before = (project.folder / "params.yaml").read_text()
    project.kill_at("Finished rl@reinforce--0_003-7", "guesswhat", "tune")
    assert (project.folder / "params.yaml").read_text() == before
    project.run("guesswhat", "tune")
    assert "methods.single.tau: 1.5 -> 1.25" in project.log
    assert "Warning: single is best at the lowest value of tune.lr" in project.log
    assert "rl@reinforce--0_003-7: training" not in project.log
    assert "Scored" not in project.log
    assert project.run("git", "status", "--porcelain", "dvc.lock") == ""
    with (project.folder / "reports/tuning.csv").open() as file:
        chosen = [row for row in csv.DictReader(file) if (row["method"], row["chosen"]) == ("single", "true")]
    best = []
    for seed in ("7", "8"):  # the entry is now its best trial, so these runs are in the store
        project.run("python", "-m", "stages.rl", "single", seed)
        assert "training" not in project.log
        best.append(Curve.load(project.folder / "data/runs/single" / seed).best)
    assert fmean(float(row["validation"]) for row in chosen) == pytest.approx(
        fmean(epoch["valid_success"] for epoch in best), abs=1e-3
    )
    assert (project.folder / "reports/tuning.png").exists()
    project.run("guesswhat", "run")
    assert re.search(
        r"\|[^|]*0\.003, [^|]*1\.25[^|]*edge", (project.folder / "reports/table1.md").read_text()
    )
    tuned = (project.folder / "params.yaml").read_text()
    project.run("dvc", "gc", "--workspace", "--force")
    project.run("guesswhat", "clean")
    project.run("guesswhat", "tune")
    assert not re.search(r"0_003\S*: training", project.log)
    assert (project.folder / "params.yaml").read_text() == tuned

    project.append("plugins/anneal.py")
    project.run("dvc", "repro")
    table1 = (project.folder / "reports/table1.md").read_text().split("\n## ")[0]
    untuned = [line.split()[1] for line in table1.splitlines() if "not tuned" in line]
    assert untuned == ["hot"]
    (project.folder / "plugins/anneal.py").unlink()
    assert "there is no file plugins/anneal.py" in project.run("guesswhat", "tune", fails=True)


def test_tuning_no_longer_holds_once_the_data_or_the_code_has_changed(params, tmp_path):
    def holding():
        params = load_params()
        inputs = {name: present_key_calculator().inputs_hash(params, name) for name in params.methods}
        return {record.holds for record in tuning.tuning_of(params, inputs).values()}

    games = tmp_path / "mine/guesswhat.train.jsonl"
    games.parent.mkdir()
    set_params(paths.PARAMS, {"data.source": "guesswhat", "data.path": "mine"})
    games.write_text("first")
    choose(lambda entry: 0)
    for file in (games, tmp_path / "stages/rl.py"):
        assert holding() == {True}
        content = file.read_text()
        file.write_text(content + EDIT)
        assert holding() == {False}
        file.write_text(content)
