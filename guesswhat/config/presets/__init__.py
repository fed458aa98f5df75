"""Named sets of settings. Each preset's file holds what differs from the one that it builds on."""

import copy
from collections.abc import Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from guesswhat.config import settings
from guesswhat.config.params import parse_params, refuse_old_keys
from guesswhat.config.params_writer import write_params
from guesswhat.config.plugins import accepted, import_plugin, is_plugin
from guesswhat.config.schema import ARGUMENTS
from guesswhat.config.yamlfile import read_yaml, value_of

_BASES = {"demo": "paper", "smoke": "demo", "mini": "demo", "paper": None, "released": "paper"}
NAMES = tuple(_BASES)

_Key = tuple[str, ...]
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
_MODELS = "oracle", "guesser", "qgen"
# No preset sets these keys, which belong to the user or the machine. The first group can change a result.
_MACHINE = {("features", key) for key in ("weights", "half", "detector")} | {
    ("rl", "cuda_graph"),
    ("rl", "backend"),
}
_NO_RESULT = {("data", "path"), ("data", "label"), ("features", "batch_size")}
_PLUS, _MATCHED = ("methods", "plus"), ("methods", "reinforce-matched")
_CONTROLS = {
    "reinforce-twice": {"schedule": "parallel", "taus": [1.0, 1.0]},
    "guesser-only": {"schedule": "single", "tau": 1.0, "freeze": "qgen"},
}


def _defaults() -> dict[_Key, Any]:
    values: dict[_Key, Any] = {
        ("methods", name, key): getattr(method, key)
        for name, method in settings.PAPER_METHODS.items()
        for key in method.__match_args__  # those of its schedule
    }
    values |= _leaves({name: asdict(kind()) for name, kind in _SECTIONS.items()})
    return {key: value for key, value in values.items() if key not in _NO_RESULT}


def preset_values(name: str) -> dict[_Key, Any]:
    base, own = _BASES[name], read_yaml(Path(__file__).with_name(f"{name}.yaml"))
    values = (preset_values(base) if base else _defaults()) | dict(_leaves(own))
    values |= {(*_MATCHED, *key[2:]): value for key, value in values.items() if key[:2] == _PLUS}
    return {key: value for key, value in values.items() if key not in _MACHINE}


def _leaves(mapping: dict[str, Any], above: _Key = ()) -> Iterator[tuple[_Key, Any]]:
    for name, value in mapping.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*above, name))
        else:
            yield (*above, name), value


def differences_from_paper(params: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    """Return the key, the value and the `paper` preset's value of each setting that bears on a result."""
    paper = _defaults() | preset_values("paper")
    usual = asdict(settings.PluginSettings(""))  # the keys that any entry has
    differences = []
    for key, value in _leaves(params):
        theirs = paper.get(key, usual.get(key[2]) if key[0] == "methods" and len(key) == 3 else None)
        if (key in paper or key[0] == "methods" or ARGUMENTS in key) and value != theirs:
            differences.append((".".join(part for part in key if part != ARGUMENTS), value, paper.get(key)))
    return differences


def _replicated(count: int, settings: dict[_Key, Any]) -> dict[_Key, Any]:
    """Return the values for independent replicates, with each of the controls that the `settings` lack."""
    entries = {key[1] for key in settings if key[0] == "methods" and key[1:]}
    values = {
        "seeds": list(range(count)),
        "methods": {name: own for name, own in _CONTROLS.items() if name not in entries},
    }
    matched = {
        key: value
        for key, value in settings.items()
        if key[:2] == _PLUS and key[2] in ("schedule", "taus", "tau", "rl")
    }
    return dict(_leaves(values)) | (
        {} if _MATCHED[1] in entries else {(*_MATCHED, *key[2:]): own for key, own in matched.items()}
    )


def _fitted(name: str, old: dict[_Key, Any]) -> dict[_Key, Any]:
    """Return the preset's values for a file that has the `old` ones."""
    # These are no part of the paper: each is fitted to the preset's size where it is there, and never added.
    new = {
        key: value
        for key, value in preset_values(name).items()
        if key[:2] not in (_PLUS, _MATCHED) or key in old
    }
    # A user's own files stay named, as long as they can serve the new settings.
    if new["data", "source"] == "demo" or old.get(("data", "source")) == "coco":
        new["data", "path"] = None
    if new["data", "source"] != old.get(("data", "source")) and ("data", "label") in old:
        new["data", "label"] = None
    if new["features", "backbone"] != old.get(("features", "backbone")):
        new["features", "weights"] = None
    return new


def apply_preset(name: str | None, path: Path, replicates: int | None = None) -> list[str]:
    """Rewrite the file, and return a line for each change. Keys that no preset names keep their values."""
    content = read_yaml(path)
    refuse_old_keys(content, path)
    if name:
        before = copy.deepcopy(content)
        _drop_tuning(content, path)
        _set_values(content, _fitted(name, dict(_leaves(before))))
        _drop_orphaned_keys(content, before, path.parent)
    if replicates:
        _set_values(content, _replicated(replicates, dict(_leaves(content))))
    return write_params(path, content)


def _set_values(content: dict[str, Any], values: dict[_Key, Any]) -> None:
    for key, value in values.items():
        section = content
        for name in key[:-1]:
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        section[key[-1]] = value


def _drop_tuning(content: dict[str, Any], path: Path) -> None:
    """Remove every learning rate that `guesswhat tune` chose, and its record.

    A tuned rate belongs to the settings that it was tuned under. If some entries kept theirs, a control or a
    method of the user's would be tuned while the REINFORCE that it is compared with is not.
    """
    if not value_of(content, "report.tuned"):
        return
    params = parse_params(content, path)
    for name in params.methods.keys() & (params.report.tuned or {}).keys():
        entry = content["methods"][name]
        rate_key = settings.rate_to_tune(params.methods[name], params.rl)
        if rate_key in (entry.get("rl") or {}):
            del entry["rl"][rate_key]
            if not entry["rl"]:
                del entry["rl"]
    content["report"]["tuned"] = None


def _drop_orphaned_keys(content: dict[str, Any], before: dict[str, Any], project: Path) -> None:
    """Where the preset has replaced a model or a schedule, remove the keys that only the old one took.

    Those are a plug-in's arguments, or the temperatures of another schedule. An argument stays if a plug-in
    that is still named beside it, such as a reward, takes it too.
    """
    choices: list[tuple[str, str, Any]] = [(name, "model", _SECTIONS[name]) for name in _MODELS]
    choices += [(f"methods.{name}", "schedule", method) for name, method in settings.PAPER_METHODS.items()]
    for where, choice, kind in choices:
        section = value_of(content, where)
        if value_of(before, f"{where}.{choice}") in (None, section[choice]):
            continue
        known = {each.name for each in fields(kind)}
        others = {key: value for key, value in section.items() if key not in known}
        plugins = [value for key, value in section.items() if key in known and is_plugin(value)]
        for key in others:
            if not any(key in accepted(import_plugin(plugin, project), others) for plugin in plugins):
                del section[key]
