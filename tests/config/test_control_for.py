"""A control names the method that it is compared with. Presets write that key, and `update` adds it."""

import re
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from guesswhat.cli.update import migrate_controls, migrate_params
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.migration import tuning_hash_of_release_0_1
from guesswhat.config.params import load_params, load_stored_params
from guesswhat.config.presets import NAMES, differences_from_paper
from guesswhat.storage.keys.current import settings_hash
from guesswhat.storage.keys.job import Job, all_jobs
from tests.config.commands import preset, refusal
from tests.support.project import drop_entry, set_params

CONTROLS = {"reinforce-twice": "parallel", "guesser-only": "reinforce", "reinforce-matched": "plus"}
ONCE = {"schedule": "single", "tau": 1.0}
TWICE = {"schedule": "parallel", "taus": [1.0, 1.0]}
RECORD = {"trials": 12, "seeds": [1001], "at_edge": False, "settings": "s0", "inputs": "i0"}


def controls():
    """Return the method that each control of params.yaml names."""
    return {name: method.control_for for name, method in load_params().methods.items() if method.control_for}


def add_controls_as_release_0_3_did(params):
    preset("--seeds", "3")
    params.write_text(re.sub(r"(?m)^(  [^#\n]*), control_for: \w+", r"\1", params.read_text()))
    assert controls() == {}


def tune(params, learning_rates):
    """Write learning rates, by dotted key within `methods`, with the records that tuning leaves."""
    methods = load_params().methods
    for key, learning_rate in learning_rates.items():
        name, _, setting = key.split(".")
        if methods[name].rl:
            set_params(params, {f"methods.{key}": learning_rate})
        else:
            set_params(params, {f"methods.{name}.rl": {setting: learning_rate}})
    set_params(params, {"report.tuned": {key.split(".")[0]: dict(RECORD) for key in learning_rates}})


@pytest.mark.parametrize("name", ["paralel", "single", "planner", "supervised"])
def test_a_name_that_is_not_another_method_is_refused_with_the_allowed_names(params, name):
    set_params(params, {"methods.single.control_for": name})
    assert re.search(
        rf"methods.single.control_for: '{name}'.* reinforce, parallel, dynamic, plus\b", refusal()
    )
    with pytest.raises(GuessWhatError, match="control_for"):
        load_stored_params(Path())


@pytest.mark.parametrize("value", [3, True, ["plus"], ""])
def test_a_value_that_is_no_name_is_refused(params, value):
    set_params(params, {"methods.single.control_for": value})
    assert "methods.single.control_for: " in refusal()


def test_a_control_may_name_any_other_method_and_stays_within_the_paper(params):
    set_params(params, {"methods.mine": ONCE | {"control_for": "dynamic"}})
    assert controls() == {"mine": "dynamic"}
    assert not load_params().methods["mine"].is_beyond_paper
    assert not [key for key, _, _ in differences_from_paper(asdict(load_params())) if "control_for" in key]


def test_seeds_alone_add_the_controls_and_change_nothing_else(params):
    set_params(params, {"methods.single.tau": 3.0, "rl.epochs": 2, "methods.plus.rl.batch_size": 5})
    before = load_params()
    preset("--seeds", "3")
    after = load_params()
    assert controls() == CONTROLS
    assert list(after.methods) == [*before.methods, *CONTROLS]
    assert replace(before, seeds=[0, 1, 2], methods=after.methods | before.methods) == after
    assert after.methods["reinforce-matched"].rl.batch_size == 5


@pytest.mark.parametrize("name", NAMES)
def test_a_preset_keeps_every_control_and_gives_the_matched_one_the_settings_of_plus(params, name):
    preset("--seeds", "2")
    # The preset replaces this entry's schedule, and removes the keys that only the old schedule took.
    set_params(params, {"methods.single": TWICE | {"control_for": "dynamic"}})
    preset(name)
    assert controls() == CONTROLS | {"single": "dynamic"}
    methods = load_params().methods
    assert methods["reinforce-matched"].taus == methods["plus"].taus
    assert methods["reinforce-matched"].rl == methods["plus"].rl


@pytest.mark.parametrize(("control", "method"), CONTROLS.items())
def test_a_method_that_is_not_there_gets_no_control(params, control, method):
    drop_entry(params, method)
    set_params(params, {"method": "single"})
    preset("--seeds", "2")
    assert control not in load_params().methods
    assert controls().keys() == CONTROLS.keys() - {control}


def test_update_names_the_controls_once_and_changes_no_other_character(params, capsys):
    add_controls_as_release_0_3_did(params)
    params.write_text(params.read_text().replace("freeze: qgen}", "freeze: qgen}  # my note"))
    old_text = params.read_text()
    migrate_params()
    migrate_controls()
    printed = capsys.readouterr().out
    assert controls() == CONTROLS
    assert dict(re.findall(r'methods.(\S+).control_for: \(not set\) -> "(\w+)"', printed)) == CONTROLS
    assert len(printed.splitlines()) == 1 + len(CONTROLS)
    new_text = params.read_text()
    assert re.sub(r"(?m)^(  [^#\n]*), control_for: \w+", r"\1", new_text) == old_text
    migrate_controls()
    assert (params.read_text(), capsys.readouterr().out) == (new_text, "")


@pytest.mark.parametrize(
    "learning_rates",
    [
        {
            "reinforce.rl.lr": 0.001,
            "parallel.rl.lr": 0.002,
            "plus.rl.lr": 0.003,
            "reinforce-twice.rl.lr": 0.004,
            "guesser-only.rl.guesser_lr": 0.005,
            "reinforce-matched.rl.lr": 0.006,
        },
        {"reinforce.rl.lr": 0.001, "parallel.rl.lr": 0.002, "plus.rl.lr": 0.003},
    ],
    ids=["all were tuned", "the controls were added after the tuning"],
)
def test_update_recognises_controls_whose_learning_rates_differ_through_tuning(params, learning_rates):
    add_controls_as_release_0_3_did(params)
    tune(params, learning_rates)
    migrate_controls()
    assert controls() == CONTROLS


@pytest.mark.parametrize(
    ("methods", "expected"),
    [
        ({"a": TWICE, "b": TWICE}, {"a": "parallel"}),
        ({"frozen": ONCE | {"freeze": "qgen"}}, {"frozen": "reinforce"}),
        (
            {"group": ONCE | {"plays": 3, "baseline": "group"}, "thrice": TWICE | {"taus": [1, 1, 1]}},
            {"thrice": "group"},
        ),
        ({"two": ONCE | {"plays": 2}, "twice": TWICE}, {"twice": "parallel"}),
        ({"a": TWICE, "b": TWICE | {"control_for": "parallel"}}, {"b": "parallel"}),
        ({"twice": TWICE | {"control_for": "dynamic"}}, {"twice": "dynamic"}),
        ({"twice": TWICE | {"control_for": None}}, {}),
        ({"bonus": ONCE | {"entropy_bonus": 0.1}}, {}),
        ({"rerun": ONCE | {"reseed": 1}, "twice": TWICE | {"reseed": 1}}, {}),
        ({"twice": TWICE | {"rl": {"lr": 0.5}}}, {}),
        ({"hot": ONCE | {"tau": 2, "freeze": "qgen"}, "deaf": ONCE | {"freeze": "guesser"}}, {}),
    ],
    ids=[
        "the first of two",
        "any name",
        "for a user's method",
        "Parallel-TPG comes first",
        "another is named already",
        "the user's choice",
        "the user's null",
        "REINFORCE is no control",
        "reruns are no controls",
        "a learning rate set by hand",
        "other frozen methods",
    ],
)
def test_update_recognises_a_control_by_its_settings(params, methods, expected):
    set_params(params, {f"methods.{name}": method for name, method in methods.items()})
    migrate_controls()
    assert controls() == expected


@pytest.mark.parametrize("optimizer", [{"lr": 0}, {"batch_size": 8}, {"guesser_lr": 0.5}])
def test_tuning_excuses_no_difference_that_it_cannot_have_made(params, optimizer):
    set_params(params, {"methods.twice": TWICE | {"rl": optimizer}})
    tune(params, {"parallel.rl.lr": 0.002})
    migrate_controls()
    assert controls() == {}


def test_the_key_changes_the_hash_of_no_job_and_of_no_record_of_tuning(params):
    def hashes():
        loaded = load_params()
        of_jobs = [settings_hash(loaded, job) for job in all_jobs(loaded)]
        of_records = [settings_hash(loaded, Job("rl", name, 1001)) for name in CONTROLS]
        return of_jobs, of_records, [tuning_hash_of_release_0_1(loaded, name) for name in CONTROLS]

    add_controls_as_release_0_3_did(params)
    before = hashes()
    migrate_controls()
    assert controls() == CONTROLS
    assert hashes() == before
