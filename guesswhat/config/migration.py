"""Migrate a params.yaml that an earlier release stored. CHANGELOG.md lists what moves where."""

import copy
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


def _put(section: _Section, name: str, key: str, value: Any) -> None:
    section[name] = (section.get(name) or {}) | {key: value}
