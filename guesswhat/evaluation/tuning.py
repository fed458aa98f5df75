"""Give every entry of `methods` the same number of trials, and tell whether an entry still is as tuned."""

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
    rate_to_tune,
    settings_of,
    temperatures,
)
from guesswhat.evaluation.controls import find_reruns, find_untempered_reruns
from guesswhat.storage.keys.current import settings_hash
from guesswhat.storage.keys.job import Job

OWN_SETTINGS = {"tau": "highest temperature", "entropy_bonus": "entropy weight"}  # by key of `tune`


class Trial(NamedTuple):
    entry: str
    rate: float
    own: float | None = None  # the value of the entry's own setting

    @property
    def name(self) -> str:
        """What the log calls the trial, in the place of its entry's name."""
        values = (repr(value).replace(".", "_").replace("+", "") for value in self[1:] if value)
        return "--".join([self.entry, *values])


class Tuning(NamedTuple):
    """How an entry was tuned."""

    record: Tuned
    rate_key: str  # the key of the entry's `rl` that was tuned
    choice: str  # in words
    holds: bool  # false once a setting, a plug-in, the code or the data has changed
    shares_seeds: bool  # whether a seed of its trials has since been put among `seeds`


def own_setting(params: Params, entry: str) -> str | None:
    """Return the key of `tune` that is tried beside the rate."""
    method = params.methods[entry]
    if method.entropy_bonus:
        return "entropy_bonus"
    return "tau" if params.rl.tempering and max(temperatures(method), default=1) > 1 else None


def followers(params: Params) -> list[str]:
    """Return the reruns of REINFORCE. They take its rate, or they would be reruns no more."""
    untempered = [] if params.rl.tempering else find_untempered_reruns(params.methods)
    return list(dict.fromkeys(find_reruns(params.methods) + untempered)) * ("reinforce" in params.methods)


def trials_of(params: Params, entry: str) -> list[Trial]:
    """An entry with no setting of its own spends the same budget on finer steps of the rate."""
    grid = params.tune
    if key := own_setting(params, entry):
        return [Trial(entry, *point) for point in product(sorted(grid.lr), sorted(getattr(grid, key)))]
    rates = (
        np.geomspace(min(grid.lr), max(grid.lr), len(grid.lr) * len(grid.tau)) if grid.tau[1:] else grid.lr
    )
    return [Trial(entry, float(f"{rate:.3g}")) for rate in sorted(rates)]


def edges(best: Trial, trials: list[Trial]) -> dict[str, str]:
    """Return `lowest` or `highest` for each field of the trial in which the grid goes no further."""
    found = {}
    for field in ("rate", "own"):
        values, value = sorted({getattr(trial, field) for trial in trials}), getattr(best, field)
        if values[1:] and value in (values[0], values[-1]):
            found[field] = "lowest" if value == values[0] else "highest"
    return found


def rate_key(params: Params, entry: str) -> str:
    """Return the key of `rl` that the entry's trials set. An entry that trains nothing has no trials."""
    return rate_to_tune(params.methods[entry], params.rl) or "lr"


def own_values(params: Params, trial: Trial) -> dict[str, Any]:
    """Return the keys that the trial sets in its entry, but for the rate."""
    method, own = params.methods[trial.entry], trial.own
    if own is None:
        return {}
    if method.entropy_bonus:
        return {"entropy_bonus": own}

    def scaled(tau: float) -> float:
        """Other temperatures above 1 keep their place between 1 and the highest."""
        return round(1 + (tau - 1) * (own - 1) / (max(temperatures(method)) - 1), 6) if tau > 1 else tau

    if isinstance(method, ParallelSettings):
        return {"taus": [scaled(tau) for tau in method.taus]}
    if isinstance(method, DynamicSettings):
        return {"tau_min": scaled(method.tau_min), "tau_max": own}
    return {"tau": own}


def present(params: Params, entry: str) -> Trial:
    """Return the trial that the entry is now."""
    method, key = params.methods[entry], own_setting(params, entry)
    own = method.entropy_bonus or max(temperatures(method)) if key else None
    return Trial(entry, getattr(settings_of(method, params.rl), rate_key(params, entry)), own)


def worded(params: Params, trial: Trial) -> str:
    key = own_setting(params, trial.entry)
    rate = "rate" if rate_key(params, trial.entry) == "lr" else "the Guesser's rate"
    return f"{rate} {trial.rate:g}" + (f", {OWN_SETTINGS[key]} {trial.own:g}" if key else "")


def tuning_of(params: Params, inputs: Mapping[str, str] | None = None) -> dict[str, Tuning]:
    """Return how each tuned entry was tuned, and whether that still holds.

    `inputs` has the hash of the code, plug-ins and data behind each entry's runs, if that is known.
    """

    def holds(entry: str, record: Tuned) -> bool:
        if record.inputs is None:
            return record.settings == tuning_hash_of_release_0_1(params, entry)
        has_same_inputs = inputs is None or inputs[entry] == record.inputs
        return has_same_inputs and record.settings == settings_hash(params, Job("rl", entry, record.seeds[0]))

    records = params.report.tuned or {}
    return {
        entry: Tuning(
            records[entry],
            rate_key(params, entry),
            worded(params, present(params, entry)),
            holds(entry, records[entry]),
            bool(set(records[entry].seeds) & set(params.seeds)),
        )
        for entry in params.methods
        if entry in records
    }
