"""Migrate a params.yaml that an earlier release stored. CHANGELOG.md lists what moves where."""

import copy
import hashlib
import json
from dataclasses import fields, is_dataclass
from typing import Any

from guesswhat.config.settings import DETECTOR

_DECODING = ("no_repeats", "stop_at")
NEW_KEYS = [
    ("data", "colours", False),
    ("data", "ordinals", False),
    ("features", "objects", False),
    ("features", "detector", DETECTOR),
]
_Section = dict[str, Any]


def migrate(content: _Section) -> bool:
    """Change the content in place, and return whether it had an old key."""

    def having(key: str, *sections: Any) -> list[_Section]:
        return [section for section in sections if isinstance(section, dict) and key in section]

    methods, before = content.get("methods"), copy.deepcopy(content)
    for name, key, off in (("qgen", "no_repeats", False), ("guesser", "stop_at", None)):
        for section in having(key, content.get(name)):
            value = section.pop(key)
            for game in having("max_questions", content.get("game")):
                _put(game, "decoding", key, value or (game.get("decoding") or {}).get(key, off))
    for rl in having("pretraining", content.get("rl")):
        del rl["pretraining"]
    for entry in having("beyond", *(methods.values() if isinstance(methods, dict) else ())):
        beyond = entry.pop("beyond")
        for key, value in beyond.items() if isinstance(beyond, dict) else ():
            if value != "unset" and key == "belief":
                entry["guesser"] = "belief" if value else None
            elif value != "unset":
                _put(entry, "decoding" if key in _DECODING else "rl", key, value)
    return content != before


def add_new_keys(content: _Section) -> None:
    """Add the keys that dvc.yaml lists, as DVC knows no defaults."""
    for name, key, value in NEW_KEYS:
        content[name].setdefault(key, value)


def tuning_hash_of_release_0_1(params: Any, entry: str) -> str:
    """Return the hash that release 0.1 wrote into `report.tuned`. It covers the settings alone."""
    ignored = (
        "DataSettings.label",
        "FeatureSettings.batch_size",
        "RLSettings.threads",
        "RLSettings.cuda_graph",
    )

    def without_defaults(section: Any) -> Any:
        if not is_dataclass(section):
            return section
        changed = [each.name for each in fields(section) if getattr(section, each.name) != each.default]
        kept = [name for name in changed if f"{type(section).__name__}.{name}" not in ignored]
        return {name: without_defaults(getattr(section, name)) for name in kept}

    method = params.methods[entry]
    shared = [
        getattr(params, name) for name in ("data", "features", "oracle", "guesser", "qgen", "game", "rl")
    ]
    sections = [method.schedule, *map(without_defaults, (method, *shared))]
    return "sha-" + hashlib.sha256(json.dumps(sections, sort_keys=True).encode()).hexdigest()[:12]


def _put(section: _Section, name: str, key: str, value: Any) -> None:
    section[name] = (section.get(name) or {}) | {key: value}
