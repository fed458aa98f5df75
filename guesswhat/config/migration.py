"""Bring the content of a params.yaml that an earlier release wrote up to date.

The *content* is the file as nested dictionaries. Three functions change it in place, and `guesswhat update`
calls them in this order and writes the result to the file. They are separate because each has its own needs:

1. `migrate` moves the old keys, which the parser would refuse. params.py calls it too: in memory, so that old
   results open without an update, and on a copy, to find out whether a file is outdated.
2. `add_new_keys` writes out the keys that only DVC insists on. Our parser accepts a file without them.
3. `add_control_for` marks the controls. It compares parsed settings, so the file must be valid by then.

The last part of this module recomputes a hash that release 0.1 stored. CHANGELOG.md lists what each release
changed. A *method* is one way of training by RL, and an entry under `methods` in params.yaml.
"""

import copy
import hashlib
import json
from dataclasses import fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any, TypeGuard

from guesswhat.config.settings import (
    DETECTOR,
    DataSettings,
    FeatureSettings,
    MethodSettings,
    OptimizerSettings,
    ParallelSettings,
    RLSettings,
    SingleSettings,
    is_untempered,
    learning_rate_to_tune,
    temperatures,
)

if TYPE_CHECKING:  # params.py imports this module
    from guesswhat.config.params import Params

# Our parser has defaults for these keys. But dvc.yaml lists them as parameters of its stages, and DVC fails
# unless every parameter that is listed there is written out in params.yaml.
NEW_KEYS = [  # section, key, default
    ("data", "colours", False),
    ("data", "ordinals", False),
    ("features", "objects", False),
    ("features", "detector", DETECTOR),
]
_Section = dict[str, Any]


# Keys that have moved or are new


def migrate(content: _Section) -> bool:
    """Move each old key to its present section, and return whether `content` was changed.

    The content has not been checked yet, so any section may be missing or may not be a mapping.
    """
    before = copy.deepcopy(content)
    _move_to_game_decoding(content, section="qgen", key="no_repeats", value_when_off=False)
    _move_to_game_decoding(content, section="guesser", key="stop_at", value_when_off=None)
    # `rl.pretraining` chose whether the seeds share their pretrained models. Now they never do.
    if _has_key(content.get("rl"), "pretraining"):
        del content["rl"]["pretraining"]
    if isinstance(content.get("methods"), dict):
        for method in content["methods"].values():
            if _has_key(method, "beyond"):
                _split_beyond(method)
    return content != before


def add_new_keys(content: _Section) -> None:
    """Add each of `NEW_KEYS` that the content lacks, with its default value."""
    for section, key, default in NEW_KEYS:
        content[section].setdefault(key, default)


def _has_key(section: Any, key: str) -> TypeGuard[_Section]:
    return isinstance(section, dict) and key in section


def _move_to_game_decoding(content: _Section, section: str, key: str, value_when_off: Any) -> None:
    """Move `content[section][key]`, a rule of decoding such as `qgen.no_repeats`, into `game.decoding`.

    If the rule was off under its old key, a value that `game.decoding` already has is kept.
    """
    if not _has_key(content.get(section), key):
        return
    old_value = content[section].pop(key)
    game = content.get("game")
    if not isinstance(game, dict):  # the parser will report that
        return
    decoding = game.get("decoding")
    present_value = decoding[key] if _has_key(decoding, key) else value_when_off
    _set_inside(game, "decoding", key, old_value or present_value)


def _split_beyond(method: _Section) -> None:
    """Move the keys of a method's old section `beyond` to its `guesser`, `decoding` and `rl`.

    That section held everything in which the method went beyond the paper. For example:

        beyond: {belief: true, stop_at: 0.99, lr: 0.1}
        becomes   guesser: belief,   decoding: {stop_at: 0.99},   rl: {lr: 0.1}
    """
    beyond = method.pop("beyond")
    if not isinstance(beyond, dict):
        return
    for key, value in beyond.items():
        if value == "unset":  # old files wrote this word for a key that was not in use
            continue
        if key == "belief":
            method["guesser"] = "belief" if value else None
        elif key in ("no_repeats", "stop_at"):
            _set_inside(method, "decoding", key, value)
        else:
            _set_inside(method, "rl", key, value)


def _set_inside(parent: _Section, section: str, key: str, value: Any) -> None:
    """Set `parent[section][key]`, even if that section is missing or null.

    A section that is not a mapping is left as it is, for the parser to report.
    """
    present = parent.get(section) or {}
    if isinstance(present, dict):
        parent[section] = present | {key: value}


# Controls
#
# A control is a method that is trained only to be compared with another. For example, Parallel-TPG plays each
# game twice, so its control is REINFORCE that also plays each game twice. Today a control says so itself,
# with `control_for: parallel`. Up to release 0.3 there was no such key, and the report recognised a control
# by its settings. The functions below apply those old rules, so that the report keeps its comparisons:
#
#     the method                         its control
#     reinforce                          REINFORCE with QGen frozen
#     parallel, or one beyond the paper  REINFORCE with as many dialogues for each game
#
# In both cases, the control must also have the method's optimiser settings, apart from tuned learning rates.


def add_control_for(content: _Section, params: "Params") -> None:
    """Write `control_for` into each control that lacks the key. `params` is the parsed content.

    A method that has the key keeps its value, so a user can write null to say that it is no control.
    """
    for control, method_name in _recognise_controls(params).items():
        content["methods"][control].setdefault("control_for", method_name)


def _recognise_controls(params: "Params") -> dict[str, str]:
    """Return the `control_for` of each control, such as {"reinforce-twice": "parallel"}.

    A method's control is found in two steps. The *candidates* are the methods that train as its control
    should, whatever their optimiser settings. The control is the candidate with the method's own optimiser
    settings.
    """
    control_for: dict[str, str] = {}
    for method_name, candidates in _candidates_by_method(params.methods):
        has_control_already = any(params.methods[name].control_for == method_name for name in candidates)
        if has_control_already:
            continue
        control = _first_with_same_optimizer(candidates, method_name, params)
        # `reinforce` is never marked as a control, because the report compares every method with it anyway.
        if control and control != "reinforce":
            # `control_for` holds one name, so a control that suits several methods goes to the first.
            control_for.setdefault(control, method_name)
    return control_for


def _candidates_by_method(methods: dict[str, MethodSettings]) -> list[tuple[str, list[str]]]:
    """Return the name of each method that can have a control, paired with the names of its candidates."""
    pairs = []
    # REINFORCE can have a control, which trains the Guesser alone. It shows what training QGen adds.
    if "reinforce" in methods:
        candidates = [name for name in methods if _is_reinforce_with_frozen_qgen(methods[name])]
        pairs.append(("reinforce", candidates))
    # Any other control is REINFORCE with as many dialogues. It shows whether more dialogues explain a gain.
    for method_name in _methods_to_compare_at_equal_dialogues(methods):
        method = methods[method_name]
        others = [name for name in methods if name != method_name]
        candidates = [name for name in others if _is_reinforce_matched_to(methods[name], method)]
        pairs.append((method_name, candidates))
    return pairs


def _methods_to_compare_at_equal_dialogues(methods: dict[str, MethodSettings]) -> list[str]:
    """Return the names of Parallel-TPG and of the methods that add something to the paper.

    The order matters, because a control that suits several methods goes to the first of them. The built-in
    methods `parallel` and `plus` come before the user's own, since `guesswhat preset` made controls for them.
    """
    names = []
    parallel = methods.get("parallel")
    if isinstance(parallel, ParallelSettings) and _dialogues_per_game(parallel) > 1:
        names.append("parallel")
    beyond_paper = [name for name, method in methods.items() if method.is_beyond_paper]
    if "plus" in beyond_paper:
        names.append("plus")
    return names + [name for name in beyond_paper if name not in names]


def _dialogues_per_game(method: MethodSettings) -> int:
    """Return how many dialogues the method generates on each training game: `plays` at each temperature."""
    # The temperatures of a schedule that the user wrote are not known here, so it counts as having one.
    temperature_count = max(len(temperatures(method)), 1)
    return temperature_count * method.plays


def _is_reinforce_with_frozen_qgen(method: MethodSettings) -> bool:
    """Return whether the method is plain REINFORCE with QGen frozen, ignoring `rl` and `control_for`."""
    # REINFORCE is the schedule `single` at temperature 1.
    return replace(method, rl=None, control_for=None) == SingleSettings(tau=1.0, freeze="qgen")


def _is_reinforce_matched_to(candidate: MethodSettings, method: MethodSettings) -> bool:
    """Return whether the candidate is plain REINFORCE with the method's number of dialogues and `freeze`."""
    if not isinstance(candidate, SingleSettings | ParallelSettings):
        return False
    # A method with `reseed` is a repeat of a run with other random numbers, and is not meant as a control.
    # One with several `guesser_steps` updates the Guesser more often than plain REINFORCE does.
    if candidate.is_beyond_paper or candidate.reseed or candidate.guesser_steps > 1:
        return False
    has_as_many_dialogues = _dialogues_per_game(candidate) == _dialogues_per_game(method)
    return is_untempered(candidate) and has_as_many_dialogues and candidate.freeze == method.freeze


def _first_with_same_optimizer(candidates: list[str], method_name: str, params: "Params") -> str | None:
    """Return the name of the first candidate that has the method's optimiser settings, or None.

    An exact match is preferred. But `guesswhat tune` chooses a learning rate for each method separately, so
    the second choice is a candidate that differs only in learning rates which tuning chose.
    """
    differing_keys = {name: _differing_optimizer_keys(name, method_name, params) for name in candidates}
    for name in candidates:
        if not differing_keys[name]:
            return name
    for name in candidates:
        if differing_keys[name].issubset(_tuned_keys(name, method_name, params)):
            return name
    return None


def _differing_optimizer_keys(first: str, second: str, params: "Params") -> set[str]:
    """Return the keys, such as `lr`, in which the sections `rl` of the two named methods differ."""
    first_values = vars(params.methods[first].rl or OptimizerSettings())
    second_values = vars(params.methods[second].rl or OptimizerSettings())
    return {key for key in first_values if first_values[key] != second_values[key]}


def _tuned_keys(first: str, second: str, params: "Params") -> set[str]:
    """Return which of `lr` and `guesser_lr` tuning has chosen for at least one of the two named methods."""
    tuned_methods = params.report.tuned or {}
    keys: set[str] = set()
    for name in (first, second):
        key = learning_rate_to_tune(params.methods[name], params.rl)
        if key and name in tuned_methods:
            learning_rates = [getattr(params.methods[either].rl, key, None) for either in (first, second)]
            # Tuning never chooses 0. The user wrote it to freeze a model, so that difference is a real one.
            if 0 not in learning_rates:
                keys.add(key)
    return keys


# Release 0.1's records of tuning

# The keys that release 0.1 left out of its hash, by the class of their section.
_NOT_HASHED: dict[type, tuple[str, ...]] = {
    DataSettings: ("label",),
    FeatureSettings: ("batch_size",),
    RLSettings: ("threads", "cuda_graph"),
}


def tuning_hash_of_release_0_1(params: "Params", entry: str) -> str:
    """Return the hash that release 0.1 would compute from the present settings of the method `entry`.

    When that release tuned a method, it stored this hash in `report.tuned`. A caller compares the two: if
    they are equal, no setting has changed since the tuning, and the tuned values are still valid.
    """
    method = replace(params.methods[entry], control_for=None, description=None)  # it had no such keys
    hashed = [method.schedule, _without_defaults(method)]
    for section in ("data", "features", "oracle", "guesser", "qgen", "game", "rl"):
        hashed.append(_without_defaults(getattr(params, section)))
    return "sha-" + hashlib.sha256(json.dumps(hashed, sort_keys=True).encode()).hexdigest()[:12]


def _without_defaults(section: Any) -> Any:
    """Return a section as a dictionary, without the default values and the keys of `_NOT_HASHED`."""
    if not is_dataclass(section):  # the recursion has reached a plain value
        return section
    changed = {}
    for setting in fields(section):
        value = getattr(section, setting.name)
        if value != setting.default and setting.name not in _NOT_HASHED.get(type(section), ()):
            changed[setting.name] = _without_defaults(value)
    return changed
