"""Bring the content of a params.yaml that an earlier release wrote up to date.

`guesswhat update` writes the changes to the file. Old results also open without that command, because
`load_stored_params` calls `migrate` in memory. CHANGELOG.md lists what each release changed.

A *method* is an entry under `methods`. A *control* is a method that exists to be compared with another, and
names that one in `control_for`.
"""

import copy
import hashlib
import json
from dataclasses import fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any

from guesswhat.config.settings import (
    DETECTOR,
    DataSettings,
    FeatureSettings,
    MethodSettings,
    OptimizerSettings,
    ParallelSettings,
    RLSettings,
    SingleSettings,
    learning_rate_to_tune,
    temperatures,
)

if TYPE_CHECKING:  # params.py imports this module
    from guesswhat.config.params import Params

# These keys are optional to us, but dvc.yaml lists them, and DVC knows no defaults.
NEW_KEYS = [  # section, key, default
    ("data", "colours", False),
    ("data", "ordinals", False),
    ("features", "objects", False),
    ("features", "detector", DETECTOR),
]
_Section = dict[str, Any]


# Keys that have moved or are new


def migrate(content: _Section) -> bool:
    """Move each old key to its present place, and return whether there was any. This changes `content`.

    The content has not been checked yet, so any section may be missing or may not be a mapping.
    """
    before = copy.deepcopy(content)
    _move_to_game_decoding(content, section="qgen", key="no_repeats", switched_off=False)
    _move_to_game_decoding(content, section="guesser", key="stop_at", switched_off=None)
    if _has_key(content.get("rl"), "pretraining"):  # every seed now has its own pretrained models
        del content["rl"]["pretraining"]
    if isinstance(content.get("methods"), dict):
        for method in content["methods"].values():
            if _has_key(method, "beyond"):
                _split_beyond(method)
    return content != before


def add_new_keys(content: _Section) -> None:
    """Give the content each of `NEW_KEYS` that it lacks."""
    for section, key, default in NEW_KEYS:
        content[section].setdefault(key, default)


def _has_key(section: Any, key: str) -> bool:
    return isinstance(section, dict) and key in section


def _move_to_game_decoding(content: _Section, section: str, key: str, switched_off: Any) -> None:
    """Move a rule of decoding out of a model's section. If it was off there, `game.decoding` decides."""
    if not _has_key(content.get(section), key):
        return
    old_value = content[section].pop(key)
    if _has_key(content.get("game"), "max_questions"):
        decoding = content["game"].get("decoding") or {}
        _set_inside(content["game"], "decoding", key, old_value or decoding.get(key, switched_off))


def _split_beyond(method: _Section) -> None:
    """Share out the keys of a method's old section `beyond` among its `guesser`, `decoding` and `rl`."""
    beyond = method.pop("beyond")
    if not isinstance(beyond, dict):
        return
    for key, value in beyond.items():
        if value == "unset":
            continue
        if key == "belief":
            method["guesser"] = "belief" if value else None
        elif key in ("no_repeats", "stop_at"):
            _set_inside(method, "decoding", key, value)
        else:
            _set_inside(method, "rl", key, value)


def _set_inside(parent: _Section, section: str, key: str, value: Any) -> None:
    """Set `parent[section][key]`, even if that section is missing or null."""
    parent[section] = (parent.get(section) or {}) | {key: value}


# Controls. Up to release 0.3 they had no `control_for`, and were recognised by their settings.


def add_control_for(content: _Section, params: "Params") -> None:
    """Write `control_for` into each control that lacks the key. `params` is the parsed content.

    A method that has the key keeps its value, so a user can write null to say that it is no control.
    """
    for control, controlled in _recognise_controls(params).items():
        content["methods"][control].setdefault("control_for", controlled)


def _recognise_controls(params: "Params") -> dict[str, str]:
    """Return a mapping from each control to the method that it controls.

    There are three kinds: REINFORCE with QGen frozen, REINFORCE with as many games as Parallel-TPG, and
    REINFORCE with the games and the optimiser settings of a method that goes beyond the paper. A control can
    name only one method, so the first match in that order counts.
    """
    methods = params.methods
    searches = []  # pairs of a method and the candidates that fit it in all but their optimiser settings
    if "reinforce" in methods:
        searches.append(("reinforce", [name for name in methods if _trains_guesser_only(methods[name])]))
    for controlled in _needing_equal_games(methods):
        others = [name for name in methods if name != controlled]
        candidates = [
            name for name in others if _is_reinforce_with_games_of(methods[name], methods[controlled])
        ]
        searches.append((controlled, candidates))

    controls: dict[str, str] = {}
    for controlled, candidates in searches:
        if any(methods[name].control_for == controlled for name in candidates):
            continue
        control = _with_optimizer_of(controlled, candidates, params)
        if control and control != "reinforce":  # every method is compared with REINFORCE anyway
            controls.setdefault(control, controlled)
    return controls


def _needing_equal_games(methods: dict[str, MethodSettings]) -> list[str]:
    """Return the methods that REINFORCE with as many games can control, with those of the presets first."""
    names = []
    parallel = methods.get("parallel")
    if isinstance(parallel, ParallelSettings) and _plays_of(parallel) > 1:
        names.append("parallel")
    beyond_paper = [name for name, method in methods.items() if method.is_beyond_paper]
    if "plus" in beyond_paper:
        names.append("plus")
    return names + [name for name in beyond_paper if name not in names]


def _plays_of(method: MethodSettings) -> int:
    """Return how often the method plays each game. A plug-in's schedule is taken to play once."""
    return max(len(temperatures(method)), 1) * method.plays


def _trains_guesser_only(method: MethodSettings) -> bool:
    return replace(method, rl=None, control_for=None) == SingleSettings(tau=1.0, freeze="qgen")


def _is_reinforce_with_games_of(candidate: MethodSettings, method: MethodSettings) -> bool:
    """Return whether the candidate is plain REINFORCE, with the method's plays and its frozen player."""
    if not isinstance(candidate, SingleSettings | ParallelSettings):
        return False
    if candidate.is_beyond_paper or candidate.reseed or candidate.guesser_steps > 1:
        return False
    is_untempered = all(temperature == 1 for temperature in temperatures(candidate))
    return is_untempered and _plays_of(candidate) == _plays_of(method) and candidate.freeze == method.freeze


def _with_optimizer_of(name: str, candidates: list[str], params: "Params") -> str | None:
    """Return the first candidate that has the optimiser settings of the method `name`, if there is one.

    `guesswhat tune` chooses a learning rate for each method on its own. So if no candidate is equal, one
    may differ in the learning rates that tuning chose, for the candidate or for the method.
    """
    differences = {candidate: _optimizer_differences(candidate, name, params) for candidate in candidates}
    for candidate in candidates:
        if not differences[candidate]:
            return candidate
    for candidate in candidates:
        if differences[candidate] <= _tuned_keys(candidate, name, params):
            return candidate
    return None


def _optimizer_differences(first: str, second: str, params: "Params") -> set[str]:
    """Return the keys in which the sections `rl` of two methods differ."""
    first_values = vars(params.methods[first].rl or OptimizerSettings())
    second_values = vars(params.methods[second].rl or OptimizerSettings())
    return {key for key in first_values if first_values[key] != second_values[key]}


def _tuned_keys(first: str, second: str, params: "Params") -> set[str]:
    """Return the keys of `rl` in which tuning can have made two methods differ."""
    keys: set[str] = set()
    for name in (first, second):
        key = learning_rate_to_tune(params.methods[name], params.rl)
        if key and name in (params.report.tuned or {}):
            learning_rates = [getattr(params.methods[side].rl, key, None) for side in (first, second)]
            if 0 not in learning_rates:  # 0 freezes a player, which is the user's choice and never tuning's
                keys.add(key)
    return keys


# Records of tuning

# The keys that release 0.1 left out of its hash, by the class of their section.
_NOT_HASHED: dict[type, tuple[str, ...]] = {
    DataSettings: ("label",),
    FeatureSettings: ("batch_size",),
    RLSettings: ("threads", "cuda_graph"),
}


def tuning_hash_of_release_0_1(params: "Params", entry: str) -> str:
    """Return the hash that release 0.1 wrote into `report.tuned` for this method.

    It covers the settings that the method was tuned under. If it is still the same, the tuning still holds.
    """
    method = replace(params.methods[entry], control_for=None)  # that release had no such key
    hashed = [method.schedule, _without_defaults(method)]
    for section in ("data", "features", "oracle", "guesser", "qgen", "game", "rl"):
        hashed.append(_without_defaults(getattr(params, section)))
    return "sha-" + hashlib.sha256(json.dumps(hashed, sort_keys=True).encode()).hexdigest()[:12]


def _without_defaults(section: Any) -> Any:
    """Return a section of the settings as a mapping of the hashed keys that differ from their defaults."""
    if not is_dataclass(section):
        return section
    changed = {}
    for setting in fields(section):
        value = getattr(section, setting.name)
        if value != setting.default and setting.name not in _NOT_HASHED.get(type(section), ()):
            changed[setting.name] = _without_defaults(value)
    return changed
