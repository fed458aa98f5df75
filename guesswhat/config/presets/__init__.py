"""Presets, the named sets of settings that `guesswhat preset` and `guesswhat init` write into params.yaml.

Each preset is a YAML file in this folder, which holds what differs from the preset that it builds on. `paper`
builds on the defaults in settings.py.

A *method* is an entry under `methods`. The method named `plus` is our own addition to the paper's four.
A *control* is a method that exists to be compared with another method, whose name it has in `control_for`.
A *plug-in* is a class or function of the user's, whose arguments stand beside the other keys of its section.

Nested settings are handled here as *flat* mappings, whose keys are paths: {("rl", "lr"): 0.001}.
"""

import copy
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from guesswhat.config import settings
from guesswhat.config.params import parse_params, refuse_old_keys
from guesswhat.config.params_writer import write_params
from guesswhat.config.plugins import accepted_arguments, import_plugin, is_plugin
from guesswhat.config.schema import ARGUMENTS
from guesswhat.config.yamlfile import read_yaml, value_of

_BUILDS_ON = {"demo": "paper", "smoke": "demo", "mini": "demo", "paper": None, "released": "paper"}
NAMES = tuple(_BUILDS_ON)

_Key = tuple[str, ...]
_Flat = dict[_Key, Any]

# The sections that a preset sets, beside `seeds` and `methods`.
_SECTIONS = {
    "data": settings.DataSettings,
    "features": settings.FeatureSettings,
    "oracle": settings.OracleSettings,
    "guesser": settings.GuesserSettings,
    "qgen": settings.QGenSettings,
    "game": settings.GameSettings,
    "rl": settings.RLSettings,
    "evaluate": settings.EvaluateSettings,
}
# These keys depend on the user's machine and files, so presets leave them alone. They can change a result,
# so `differences_from_paper` still compares them with their defaults.
_MACHINE_KEYS = {
    ("features", "weights"),
    ("features", "half"),
    ("features", "detector"),
    ("rl", "cuda_graph"),
    ("rl", "backend"),
}
# Presets leave these keys alone too, and `differences_from_paper` ignores them.
_KEYS_NOT_COMPARED = {("data", "path"), ("data", "label"), ("features", "batch_size")}

_PLUS = ("methods", "plus")
_PLUS_CONTROL = ("methods", "reinforce-matched")
_PLANNER = ("questioners", "planner")


def apply_preset(name: str | None, path: Path, seed_count: int | None = None) -> list[str]:
    """Write a preset into a params.yaml, and return a line for each change. Other keys keep their values.

    `seed_count` sets that many seeds and adds the controls. With no `name`, that is the only change.
    """
    content = read_yaml(path)
    refuse_old_keys(content, path)
    if name:
        before = copy.deepcopy(content)
        _drop_tuning(content, path)
        _set_values(content, _values_to_write(name, present=_flatten(before)))
        _drop_orphaned_keys(content, before, project=path.parent)
    if seed_count:
        content["seeds"] = list(range(seed_count))
        _add_controls(content)
    return write_params(path, content)


def preset_values(name: str) -> _Flat:
    """Return every value that the preset sets, with those that it takes from the presets it builds on."""
    base = _BUILDS_ON[name]
    values = preset_values(base) if base else _defaults()
    values |= _flatten(read_yaml(Path(__file__).with_name(f"{name}.yaml")))
    for key, value in list(values.items()):
        # The control for `plus` must have the same temperatures and optimiser settings, so it gets them too.
        if key[:2] == _PLUS:
            values[_PLUS_CONTROL + key[2:]] = value
    return {key: value for key, value in values.items() if key not in _MACHINE_KEYS}


def differences_from_paper(params: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    """Return the settings that bear on a result and differ from the preset `paper`, for the report.

    `params` is a `Params` object as nested dictionaries. Each item of the list is a dotted key, its value,
    and the paper's value, which is None where the preset has no such key.
    """
    paper = _defaults() | preset_values("paper")
    method_defaults = asdict(settings.PluginSettings(schedule=""))  # the keys that every method has
    differences = []
    for key, value in _flatten(params).items():
        if key[:2] == _PLANNER:
            continue  # the paper has no planner, and the report lists its settings under Table 1
        if key in paper:
            expected = paper[key]
        elif key[0] == "methods" and key[2:] in (("control_for",), ("description",)):
            continue  # it changes no result
        elif key[0] == "methods" and len(key) == 3:  # ("methods", name, setting)
            expected = method_defaults.get(key[2])
        elif key[0] == "methods" or ARGUMENTS in key:
            expected = None  # a nested key of a method, or a plug-in's argument: any value is a difference
        else:
            continue  # a key that is not compared, such as those of `launch` and `report`
        if value != expected:
            dotted_key = ".".join(part for part in key if part != ARGUMENTS)  # as params.yaml has it
            differences.append((dotted_key, value, paper.get(key)))
    return differences


def _defaults() -> _Flat:
    """Return the paper's four methods, and the defaults of the other sections."""
    values: _Flat = {}
    for name, method in settings.PAPER_METHODS.items():
        for setting in fields(method):
            if not setting.kw_only:  # the schedule and its temperatures; the other keys are optional
                values["methods", name, setting.name] = getattr(method, setting.name)
    values |= _flatten({name: asdict(section_class()) for name, section_class in _SECTIONS.items()})
    return {key: value for key, value in values.items() if key not in _KEYS_NOT_COMPARED}


def _values_to_write(name: str, present: _Flat) -> _Flat:
    """Return the values that the preset writes into a params.yaml which now has the values `present`."""
    values = {}
    for key, value in preset_values(name).items():
        # `plus` and its control are no part of the paper, so a preset updates them, but never adds them.
        if key[:2] == _PLANNER:  # the same goes for the planner
            if present.get((*_PLANNER, "ask")) == "planner":
                values[key] = value
        elif key in present or key[:2] not in (_PLUS, _PLUS_CONTROL):
            values[key] = value

    # Clear the user's data folder, its label and the backbone's weights where they no longer apply. The
    # source `demo` reads no folder, and no preset has the source `coco`, so a folder for that is of no use.
    old_source = present.get(("data", "source"))
    new_source = values["data", "source"]
    if new_source == "demo" or old_source == "coco":
        values["data", "path"] = None
    if new_source != old_source and ("data", "label") in present:
        values["data", "label"] = None
    if new_source != old_source and ("report", "games") in present:
        values["report", "games"] = None  # those ids are of the old source's games
    if values["features", "backbone"] != present.get(("features", "backbone")):
        values["features", "weights"] = None
    return values


def _add_controls(content: dict[str, Any]) -> None:
    """Add each of the three controls, unless the file has it already or lacks the method that it is for."""
    methods = content.get("methods")
    if not isinstance(methods, dict):
        return  # the file is invalid, which `load_params` will report
    controls: dict[str, dict[str, Any]] = {
        # REINFORCE that plays each game twice, as Parallel-TPG does.
        "reinforce-twice": {"schedule": "parallel", "taus": [1.0, 1.0], "control_for": "parallel"},
        # REINFORCE in which only the Guesser learns.
        "guesser-only": {"schedule": "single", "tau": 1.0, "freeze": "qgen", "control_for": "reinforce"},
    }
    plus = methods.get("plus")
    if isinstance(plus, dict):
        # REINFORCE that plays each game as often as `plus` does, and has the same optimiser settings.
        shared = {key: value for key, value in plus.items() if key in ("schedule", "taus", "tau", "rl")}
        controls["reinforce-matched"] = copy.deepcopy(shared) | {"control_for": "plus"}
    for name, control in controls.items():
        if control["control_for"] in methods:
            methods.setdefault(name, control)


def _drop_tuning(content: dict[str, Any], path: Path) -> None:
    """Remove every learning rate that `guesswhat tune` chose, and its record.

    A tuned learning rate is valid only for the settings that it was tuned under. Also, a preset overwrites
    only some methods. If the others kept their tuning, they would have an unfair advantage in the report.
    """
    if not value_of(content, "report.tuned"):
        return
    params = parse_params(content, path)
    for name, method in params.methods.items():
        entry = content["methods"][name]
        tuned_key = settings.learning_rate_to_tune(method, params.rl)
        if name in content["report"]["tuned"] and tuned_key in (entry.get("rl") or {}):
            del entry["rl"][tuned_key]
            if not entry["rl"]:
                del entry["rl"]
    content["report"]["tuned"] = None


def _drop_orphaned_keys(content: dict[str, Any], before: dict[str, Any], project: Path) -> None:
    """Where the preset has replaced a model or a schedule, remove the keys that only the old one took."""
    for model in ("oracle", "guesser", "qgen"):
        old_model = value_of(before, f"{model}.model")
        if old_model not in (None, content[model]["model"]):
            _drop_unknown_keys(content[model], _SECTIONS[model], project)
    for name, method in settings.PAPER_METHODS.items():
        old_schedule = value_of(before, f"methods.{name}.schedule")
        if old_schedule not in (None, method.schedule):
            _drop_unknown_keys(content["methods"][name], type(method), project)


def _drop_unknown_keys(section: dict[str, Any], section_class: type, project: Path) -> None:
    """Remove the keys that the section's dataclass lacks, such as a replaced plug-in's arguments.

    An argument stays if a plug-in that the section still names, such as a reward, takes it too.
    """
    known = {setting.name for setting in fields(section_class)}
    unknown = {key: value for key, value in section.items() if key not in known}
    plugins = [value for key, value in section.items() if key in known and is_plugin(value)]
    for key in unknown:
        if not any(key in accepted_arguments(import_plugin(plugin, project), unknown) for plugin in plugins):
            del section[key]


def _flatten(mapping: dict[str, Any], parents: _Key = ()) -> _Flat:
    """Return nested dictionaries as one flat mapping: {"rl": {"lr": 1}} becomes {("rl", "lr"): 1}."""
    flat = {}
    for name, value in mapping.items():
        key = (*parents, name)
        if isinstance(value, dict):
            flat.update(_flatten(value, key))
        else:
            flat[key] = value
    return flat


def _set_values(content: dict[str, Any], values: _Flat) -> None:
    """Write flat values into nested dictionaries, and create the sections that are missing."""
    for key, value in values.items():
        section = content
        for name in key[:-1]:
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        section[key[-1]] = value
