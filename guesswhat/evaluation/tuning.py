"""Plan the trials of `guesswhat tune`, and tell the report whether a method has changed since its tuning.

An *entry* is one item of `methods` in params.yaml. A *trial* is an entry with one point of the grid of
hyperparameters in the section `tune`. Every entry gets the same number of trials, so no method is favoured.

A trial always sets a learning rate. Some entries have a second setting to tune: the highest temperature at
which a tempered method samples its words, the weight of an entropy bonus, or any key that `tune.search`
names for the entry.
"""

from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from guesswhat.config.migration import tuning_hash_of_release_0_1
from guesswhat.config.params import Params
from guesswhat.config.settings import (
    DynamicSettings,
    ParallelSettings,
    Tuned,
    learning_rate_to_tune,
    rl_settings_of,
    temperatures,
)
from guesswhat.evaluation.controls import find_reruns, find_untempered_reruns
from guesswhat.storage.keys.current import settings_hash
from guesswhat.storage.keys.job import Job

# The display names of the two second settings that the section `tune` has a list for.
_SECOND_SETTINGS = {"tau": "highest temperature", "entropy_bonus": "entropy weight"}


class Trial(NamedTuple):
    """An entry with one point of the grid."""

    entry: str
    learning_rate: float
    second_value: float | None = None  # the value of the second setting, if the entry has one

    @property
    def name(self) -> str:
        """The trial's name as a method: `single--0_001--1_5` for learning rate 0.001 and temperature 1.5."""
        parts = [self.entry]
        for value in (self.learning_rate, self.second_value):
            if value is not None:
                parts.append(repr(value).replace(".", "_").replace("+", ""))
        return "--".join(parts)


class Tuning(NamedTuple):
    """How an entry was tuned."""

    record: Tuned  # what `guesswhat tune` wrote into params.yaml
    rate_key: str  # the learning rate that was tuned: `lr` or `guesser_lr`
    searched_key: str | None  # the key that `tune.search` names for the entry, if any
    is_rate_alone: bool  # true if the entry has no second setting, or the grid has only one value for it
    choice: str  # the entry's present values, in words
    holds: bool  # whether the settings, the code and the data are still those that it was tuned with
    # Whether a seed of the trials is now among the study's `seeds`. The entry was chosen for doing well with
    # that seed, so its score would be biased upward.
    shares_seeds: bool


class SecondSetting(NamedTuple):
    """What is tuned for an entry beside its learning rate."""

    key: str  # `tau`, `entropy_bonus`, or a dotted key of the entry, such as `rl.guesser_lr`
    title: str  # what people are shown
    values: list[Any]
    listed_at: str  # the dotted key of `values` in params.yaml


def searched_key(params: Params, entry: str) -> str | None:
    """Return the key that `tune.search` names for the entry, if it names one."""
    return next(iter((params.tune.search or {}).get(entry, ())), None)


def second_setting(params: Params, entry: str) -> SecondSetting | None:
    """Return the entry's second setting, or None if only its learning rate is tuned."""
    key = searched_key(params, entry)
    if key:
        assert params.tune.search
        return SecondSetting(key, key, params.tune.search[entry][key], f"tune.search.{entry}.{key}")
    method = params.methods[entry]
    if method.entropy_bonus:
        key = "entropy_bonus"
    elif params.rl.tempering and max(temperatures(method), default=1) > 1:
        key = "tau"
    else:
        return None
    return SecondSetting(key, _SECOND_SETTINGS[key], getattr(params.tune, key), f"tune.{key}")


def rate_key(params: Params, entry: str) -> str:
    """Return the key of the learning rate that the entry's trials set: `guesser_lr` if QGen is frozen."""
    return learning_rate_to_tune(params.methods[entry], params.rl) or "lr"


def shortened_epochs(params: Params, entry: str) -> int | None:
    """Return the epochs of the entry's trials, or None unless `tune.epochs` makes them fewer than its own."""
    limit = params.tune.epochs
    if limit and limit < rl_settings_of(params.methods[entry], params.rl).epochs:
        return limit
    return None


def followers(params: Params) -> list[str]:
    """Return the entries that get no trials, and take the learning rate that is chosen for REINFORCE.

    These are the *reruns*: entries that differ from REINFORCE only in their random numbers (see controls.py).
    With a learning rate of their own, they would no longer show what chance alone does.
    """
    if "reinforce" not in params.methods:
        return []
    reruns = find_reruns(params.methods)
    if not params.rl.tempering:
        reruns += [name for name in find_untempered_reruns(params.methods) if name not in reruns]
    return reruns


def trials_of(params: Params, entry: str) -> list[Trial]:
    """Return the entry's trials: each learning rate of the grid with each value of the second setting.

    An entry with no second setting spends the same number of trials on finer steps of the learning rate.
    """
    grid = params.tune
    second = second_setting(params, entry)
    if second:
        points = product(sorted(grid.lr), sorted(second.values))
        return [Trial(entry, learning_rate, value) for learning_rate, value in points]
    # An entry with a second setting has len(lr) * len(tau) trials, since all second settings must list
    # equally many values. Spread as many learning rates over the grid's range, evenly on a log scale.
    learning_rates = grid.lr
    if len(grid.tau) > 1:
        learning_rates = np.geomspace(min(grid.lr), max(grid.lr), len(grid.lr) * len(grid.tau)).tolist()
    return [Trial(entry, float(f"{learning_rate:.3g}")) for learning_rate in sorted(learning_rates)]


def edges(best: Trial, trials: list[Trial]) -> dict[str, str]:
    """Return `lowest` or `highest` for each field of the best trial that lies on the edge of the grid.

    A better value may then lie outside the grid. A field with only one value to try has no edge.
    """
    ends = {}
    for field in ("learning_rate", "second_value"):
        tried = sorted({getattr(trial, field) for trial in trials})
        if len(tried) == 1:
            continue
        if getattr(best, field) == tried[0]:
            ends[field] = "lowest"
        elif getattr(best, field) == tried[-1]:
            ends[field] = "highest"
    return ends


def second_setting_values(params: Params, trial: Trial) -> dict[str, Any]:
    """Return the dotted keys and the values that give an entry the trial's second setting."""
    method = params.methods[trial.entry]
    value = trial.second_value
    if value is None:
        return {}
    key = searched_key(params, trial.entry)
    if key:
        return {key: value}
    if method.entropy_bonus:
        return {"entropy_bonus": value}

    def rescaled(tau: float) -> float:
        """Scale a temperature's excess over 1, such that the entry's highest temperature becomes `value`."""
        if tau <= 1:
            return tau
        highest = max(temperatures(method))
        return round(1 + (tau - 1) * (value - 1) / (highest - 1), 6)

    if isinstance(method, ParallelSettings):
        return {"taus": [rescaled(tau) for tau in method.taus]}
    if isinstance(method, DynamicSettings):
        return {"tau_min": rescaled(method.tau_min), "tau_max": value}
    return {"tau": value}


def describe_trial(params: Params, trial: Trial) -> str:
    """Return the trial's values in words, such as "learning rate 0.001, highest temperature 1.5"."""
    rate_name = "learning rate" if rate_key(params, trial.entry) == "lr" else "Guesser's learning rate"
    description = f"{rate_name} {trial.learning_rate:g}"
    second = second_setting(params, trial.entry)
    if second and trial.second_value is not None:
        description += f", {second.title} {trial.second_value:g}"
    return description


def tuning_of(params: Params, inputs: Mapping[str, str] | None = None) -> dict[str, Tuning]:
    """Return how each tuned entry was tuned, and whether anything has changed since.

    `inputs` has, for each entry, a hash of the code (the user's plug-ins included) and of the data that its
    runs use now. If `inputs` is not given, only the settings are checked for changes.
    """
    records = params.report.tuned or {}
    tunings = {}
    for entry in params.methods:
        if entry in records:
            tunings[entry] = Tuning(
                record=records[entry],
                rate_key=rate_key(params, entry),
                searched_key=searched_key(params, entry),
                is_rate_alone=_is_rate_alone(params, entry),
                choice=describe_trial(params, _present_values(params, entry)),
                holds=_still_holds(params, entry, records[entry], inputs),
                shares_seeds=bool(set(records[entry].seeds) & set(params.seeds)),
            )
    return tunings


def _is_rate_alone(params: Params, entry: str) -> bool:
    """Tell whether the entry's trials differ in nothing but their learning rate."""
    second = second_setting(params, entry)
    return second is None or len(second.values) == 1


def _present_values(params: Params, entry: str) -> Trial:
    """Return the present values of the settings that the entry's trials vary, in the form of a trial."""
    method = params.methods[entry]
    learning_rate = getattr(rl_settings_of(method, params.rl), rate_key(params, entry))
    if _is_rate_alone(params, entry):
        return Trial(entry, learning_rate)
    key = searched_key(params, entry)
    if key:
        value = method.by_key.get(key)
        return Trial(entry, learning_rate, value if isinstance(value, int | float) else None)
    return Trial(entry, learning_rate, method.entropy_bonus or max(temperatures(method)))


def _still_holds(params: Params, entry: str, record: Tuned, inputs: Mapping[str, str] | None) -> bool:
    """Tell whether the hashes in the record are still those of the entry's settings and inputs."""
    if record.inputs is None:  # release 0.1 wrote this record, and hashed the settings in another way
        return record.settings == tuning_hash_of_release_0_1(params, entry)
    if inputs is not None and inputs[entry] != record.inputs:
        return False
    return record.settings == settings_hash(params, Job("rl", entry, record.seeds[0]))
