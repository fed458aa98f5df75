"""The keys `learner`, `start_from`, `description` and `tune.search`, and what they do to the jobs' keys."""

import shutil
from pathlib import Path

import pytest

from guesswhat.cli.tune import plan_tuning, write_choices
from guesswhat.config.checks import check_files
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.config.plugins import bind_arguments
from guesswhat.evaluation.tuning import tuning_of
from guesswhat.storage.keys.current import KeyCalculator
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.recipes import plan
from tests.support.imports import ROOT
from tests.support.project import set_params

PLAIN = {"schedule": "single", "tau": 1.0}
REWARD = "def reward(games, clip=9.0, start_from=0.0, description=''): return clip, start_from, description"


@pytest.fixture
def checked(plugins):
    """Return a function that gives the entry `mine` these keys, and returns the checked settings."""
    shutil.copy(ROOT / "params.yaml", "params.yaml")
    shutil.copytree(ROOT / "stages", "stages")
    plugins("old", REWARD)
    plugins("quiet", "def reward(games): return 0")

    def check(others=None, **keys):
        set_params(Path("params.yaml"), {"methods.mine": PLAIN | keys} | (others or {}))
        params = load_params()
        check_files(params)
        return params

    return check


def key_of(params, job=Job("rl", "mine", 0)):  # noqa: B008
    return KeyCalculator(Path(), None).combined_origin(params, [job]).key


def test_ppo_has_a_critic_unless_another_baseline_is_named(checked):
    assert checked(learner="ppo").methods["mine"].baseline == "critic"
    method = checked(learner="ppo", baseline="running", passes=1).methods["mine"]
    assert (method.baseline, method.ppo.passes, method.ppo.clip) == ("running", 1, 0.2)
    assert method.is_beyond_paper


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"clip": 0.2}, "methods.mine.clip: no such key"),
        ({"learner": "pp0"}, "methods.mine.learner: 'pp0' is not allowed.*did you mean ppo"),
        ({"learner": "pp0", "reward": "plugins.quiet:reward"}, "methods.mine.learner: 'pp0' is not allowed"),
        ({"learner": "ppo", "clp": 0.2}, "methods.mine.clp: no such key.*did you mean clip"),
        ({"learner": "ppo", "passes": 0}, "methods.mine.passes: 0 is not allowed"),
        ({"learner": "ppo", "loss": "plugins.old:reward"}, "methods.mine.loss: PPO has a loss of its own"),
        ({"learner": "ppo", "importance_weight": True}, "methods.mine.importance_weight"),
        ({"learner": "plugins.old:reward"}, "must be a subclass of guesswhat.extending.Learner"),
        ({"baseline": "critic"}, "methods.mine.baseline: critic needs"),
        ({"start_from": "planer"}, "methods.mine.start_from: planer is neither.*did you mean planner"),
        ({"start_from": "plus"}, "methods.mine.start_from: plus is a method"),
        ({"start_from": "data/runs/games.jsonl"}, "methods.mine.start_from: .* is written anew"),
        ({"fine_tune": {"epochs": 2}}, "methods.mine.fine_tune: needs `start_from`"),
    ],
)
def test_a_wrong_key_is_named(checked, keys, message):
    with pytest.raises(GuessWhatError, match=message):
        checked(**keys)


@pytest.mark.parametrize(
    ("keys", "received"),
    [
        ({"clip": 5.0, "start_from": 2.0}, (5.0, 2.0, "")),
        ({"learner": "ppo", "clip": 0.1, "description": "Mine"}, (0.1, 0.0, "Mine")),
        ({"learner": "ppo"}, (9.0, 0.0, "")),  # PPO's default does not replace the plug-in's
    ],
)
def test_a_plug_in_receives_an_argument_that_has_the_name_of_a_key(checked, keys, received):
    method = checked(reward="plugins.old:reward", **keys).methods["mine"]
    assert bind_arguments(method.reward, method.arguments_for(method.reward))(None) == received
    assert method.start_from is None


@pytest.mark.parametrize(
    ("reward", "retrains"), [(None, False), ("plugins.quiet:reward", False), ("plugins.old:reward", True)]
)
def test_a_description_retrains_only_where_a_plug_in_takes_it(checked, reward, retrains):
    keys = {key_of(checked(reward=reward, description=text)) for text in ("One", "Another")}
    assert len(keys) == (2 if retrains else 1)


def test_a_start_depends_on_its_own_settings_alone(checked):
    def start_key(others=None, **keys):
        return key_of(checked(others, start_from="planner", **keys), Job("start", "mine", 0))

    usual = start_key()
    assert start_key(rl={"lr": 0.1}, learner="ppo") == usual
    assert start_key({"questioners.planner.decoding": None, "evaluate.games": 9}) == usual
    assert start_key(fine_tune={"epochs": 2}) != usual
    assert start_key(fine_tune={"games": 20}) != usual
    assert start_key({"game.oracle_noise": 0.1}) != usual


def test_a_teacher_with_detections_gets_those_of_the_training_pictures(checked):
    params = checked({"questioners.planner.detections": True}, start_from="planner")
    recipes = plan(params, [Job("rl", "mine", 0)])
    assert recipes[Job("start_detect", "mine", 0)].settings["split"] == "train"
    assert Job("detect") not in recipes


def test_tuning_searches_any_numeric_key_with_as_many_trials(checked):
    search = {"mine": {"passes": [1, 2, 4]}, "plus": {"rl.guesser_lr": [0.0, 0.001, 0.01]}}
    checked({"tune.search": search}, learner="ppo", start_from="planner")
    tuning = plan_tuning()
    assert {len(trials) for trials in tuning.trials.values()} == {12}
    methods = tuning.params_yaml["methods"]
    assert len(methods) == 12 * len(tuning.trials)
    assert {methods[trial.name]["passes"] for trial in tuning.trials["mine"]} == {1, 2, 4}

    write_choices({entry: trials[1] for entry, trials in tuning.trials.items()}, tuning.trials)
    params = load_params()
    assert params.methods["mine"].ppo.passes == 2
    assert (params.methods["plus"].rl.guesser_lr, params.methods["plus"].rl.batch_size) == (0.001, 16)
    assert tuning_of(params)["mine"].choice == "learning rate 0.0001, passes 2"
    assert tuning_of(params)["mine"].holds


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"mien": {"kl": [1, 2, 3]}}, "tune.search: 'mien' is not allowed"),
        ({"mine": {"kl": [1, 2]}}, "tune.search.mine.kl: list as many values"),
        ({"mine": {"rl.lr": [1, 2, 3]}}, "tune.search.mine.rl.lr: tune.lr lists"),
        ({"mine": {"clip": [0.1, 0.2, 0.3]}}, "methods.mine.clip: no such key(.|\n)*tune.search.mine"),
        ({"mine": {"plays": [1, 1.5, 2]}}, "methods.mine.plays: 1.5 is not allowed"),
    ],
)
def test_a_wrong_search_is_named(checked, search, message):
    with pytest.raises(GuessWhatError, match=message):  # noqa: PT012
        checked({"tune.search": search})
        plan_tuning()
