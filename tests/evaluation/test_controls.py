"""Controls are declared with `control_for`, reruns are found by their settings, and tuning sees no role."""

from dataclasses import replace

import pytest

from guesswhat.config.params import load_params
from guesswhat.config.settings import (
    PAPER_METHODS,
    DecodingSettings,
    GameSettings,
    OptimizerSettings,
    ParallelSettings,
    PluginSettings,
    RLSettings,
    SingleSettings,
)
from guesswhat.evaluation import tuning
from guesswhat.evaluation.controls import find_controls, find_reruns, find_untempered_reruns
from tests.support.imports import ROOT

TWICE = ParallelSettings(taus=[1, 1], control_for="parallel")
RL = RLSettings(epochs=4, lr=0.001)
GAME = GameSettings()


def only_control(entries, rl=RL, game=GAME, trials=None):
    [control] = find_controls(PAPER_METHODS | entries, rl, game, trials or {})
    return control


def without_roles(params):
    methods = {name: replace(method, control_for=None) for name, method in params.methods.items()}
    return replace(params, methods=methods)


def test_neither_settings_nor_a_name_make_a_control():
    methods = PAPER_METHODS | {
        "reinforce-twice": ParallelSettings(taus=[1, 1]),
        "guesser-only": SingleSettings(tau=1, freeze="qgen"),
        "again": SingleSettings(tau=1, reseed=1),
    }
    assert find_controls(methods, RL, GAME, {}) == []


def test_a_control_may_name_any_entry_and_an_entry_may_have_several():
    methods = PAPER_METHODS | {
        "first": SingleSettings(control_for="mine"),
        "mine": SingleSettings(kl=0.1),
        "second": SingleSettings(tau=1, control_for="mine"),
        "twice": TWICE,
    }
    pairs = [(control.name, control.method) for control in find_controls(methods, RL, GAME, {})]
    assert pairs == [("first", "mine"), ("second", "mine"), ("twice", "parallel")]


@pytest.mark.parametrize(
    ("change", "is_reinforce_with_as_many_games"),
    [
        ({}, True),
        ({"rl": OptimizerSettings(lr=0.5, batch_size=8)}, True),
        ({"rl": OptimizerSettings(epochs=4)}, True),  # that only repeats the shared value
        ({"taus": [1], "rl": OptimizerSettings(epochs=8)}, True),
        ({"taus": [1, 1, 1]}, False),
        ({"rl": OptimizerSettings(epochs=5)}, False),
        ({"taus": [1, 1.2]}, False),
        ({"entropy_bonus": 0.1}, False),
        ({"guesser_steps": 2}, False),
        ({"freeze": "guesser"}, False),
        ({"rl": OptimizerSettings(guesser_lr=0)}, False),
    ],
)
def test_a_control_is_reinforce_with_as_many_games_only_if_both_are_true(
    change, is_reinforce_with_as_many_games
):
    control = only_control({"twice": replace(TWICE, **change)})
    assert control.is_reinforce_with_as_many_games == is_reinforce_with_as_many_games


def test_the_plays_of_the_method_count_and_those_of_a_plugin_are_not_known():
    control = replace(TWICE, control_for="mine")
    methods = {"twice": control, "mine": SingleSettings(plays=2)}
    assert only_control(methods).is_reinforce_with_as_many_games
    methods = {"twice": control, "mine": PluginSettings("plugins.a:B", plays=2)}
    assert not only_control(methods).is_reinforce_with_as_many_games


@pytest.mark.parametrize(
    ("change", "is_guesser_alone"),
    [
        ({"freeze": "qgen"}, True),
        ({"rl": OptimizerSettings(lr=0)}, True),
        ({"freeze": "guesser"}, False),
        ({"freeze": "qgen", "rl": OptimizerSettings(guesser_lr=0)}, False),
    ],
)
def test_the_guesser_is_alone_if_it_learns_and_qgen_does_not(change, is_guesser_alone):
    control = only_control({"frozen": SingleSettings(tau=1, control_for="reinforce", **change)})
    assert control.is_guesser_alone == is_guesser_alone


def test_every_difference_is_listed_with_the_values_that_the_two_sides_run_with():
    methods = {
        "plus": ParallelSettings(taus=[1, 1], guesser="belief", decoding=DecodingSettings(stop_at=0.9)),
        "matched": replace(TWICE, control_for="plus", rl=OptimizerSettings(lr=0.003)),
    }
    assert only_control(methods, trials={"matched": 12}).differences == [
        ("guesser", "belief", None),
        ("decoding.stop_at", 0.9, None),
        ("rl.lr", 0.001, 0.003),
        ("trials of tuning", 0, 12),
    ]


def test_repeating_a_shared_value_is_no_difference():
    game = GameSettings(decoding=DecodingSettings(no_repeats=True), oracle_noise=0.1)
    copy = SingleSettings(
        control_for="single",
        rl=OptimizerSettings(lr=0.001),
        decoding=DecodingSettings(no_repeats=True),
        oracle_noise=0.1,
    )
    assert only_control({"copy": copy}, game=game, trials={"copy": 12, "single": 12}).differences == []


def test_a_rerun_differs_from_reinforce_in_its_seed_alone_and_counts_once():
    again = {name: SingleSettings(tau=1, reseed=reseed) for name, reseed in (("copy", 0), ("b", 1), ("c", 1))}
    assert find_reruns(PAPER_METHODS | again | {"hot": SingleSettings(reseed=2)}) == ["c"]


@pytest.mark.parametrize("with_role", ["reinforce", "again", "single"])
def test_a_role_hides_no_rerun(with_role):
    methods = PAPER_METHODS | {"again": SingleSettings(tau=1, reseed=1)}
    methods[with_role] = replace(methods[with_role], control_for="parallel")
    assert find_reruns(methods) == ["again"]
    assert find_untempered_reruns(methods) == ["single", "dynamic"]


@pytest.mark.parametrize("tempering", [True, False])
def test_tuning_plans_the_same_trials_with_and_without_roles(tempering):
    params = load_params(ROOT / "studies/demo/params.yaml")
    methods = params.methods | {"reinforce": replace(params.methods["reinforce"], control_for="dynamic")}
    params = replace(params, methods=methods, rl=replace(params.rl, tempering=tempering))
    untempered = [] if tempering else ["single", "dynamic"]
    assert tuning.followers(params) == ["reinforce-b", "reinforce-c", *untempered]
    for entry in params.methods:
        assert tuning.trials_of(params, entry) == tuning.trials_of(without_roles(params), entry)


def test_a_control_that_was_tuned_before_it_was_declared_still_counts_as_tuned():
    params = load_params(ROOT / "studies/tuned/params.yaml")
    assert params.methods["reinforce-twice"].control_for == "parallel"
    assert tuning.tuning_of(params)["reinforce-twice"].holds
    assert tuning.tuning_of(params) == tuning.tuning_of(without_roles(params))
