"""Migrate a params.yaml that an earlier release stored. CHANGELOG.md lists what moves where."""

import copy
from typing import Any

from ruamel.yaml.comments import CommentedMap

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
    """Change the content in place, with any comments that it has. Return whether it had an old key."""

    def having(key: str, *sections: Any) -> list[_Section]:
        return [section for section in sections if isinstance(section, dict) and key in section]

    methods, before = content.get("methods"), copy.deepcopy(content)
    for name, key, off in (("qgen", "no_repeats", False), ("guesser", "stop_at", None)):
        for section in having(key, content.get(name)):
            value = _take(section, key)
            for game in having("max_questions", content.get("game")):
                _put(game, "decoding", key, value or (game.get("decoding") or {}).get(key, off))
    for rl in having("pretraining", content.get("rl")):
        _take(rl, "pretraining")
    entries = having("beyond", *(methods.values() if isinstance(methods, dict) else ()))
    for entry, beyond in [(entry, entry["beyond"]) for entry in entries]:  # one may inherit it from another
        for key, value in beyond.items() if isinstance(beyond, dict) else ():
            if value != "unset" and key == "belief":
                entry["guesser"] = "belief" if value else None
            elif value != "unset":
                _put(entry, "decoding" if key in _DECODING else "rl", key, value)
    for entry in entries:
        _take(entry, "beyond")
    return content != before


def add_new_keys(content: _Section) -> bool:
    """Add the keys that dvc.yaml lists, as DVC knows no defaults. Return whether one was lacking."""
    lacking = [(name, key, value) for name, key, value in NEW_KEYS if key not in content.get(name, {})]
    for name, key, value in lacking:
        section = content[name]
        section.insert(len(section) - 1, key, value)  # not last, where the next section's comments hang
    return bool(lacking)


def _put(section: _Section, name: str, key: str, value: Any) -> None:
    own = section.get(name) or {}
    if key not in own or own[key] != value:
        section[name] = own = copy.deepcopy(own)  # it may be an alias of another's
        own[key] = value


def _take(section: _Section, key: str) -> Any:
    """Remove the key with the comment on its line. The comment lines below it go to the key above."""
    if isinstance(section, CommentedMap) and key in section:
        below, keys = _comment(section, key)[1], list(section)
        if below and keys.index(key):
            _add_below(section, keys[keys.index(key) - 1], below)
        elif below.strip():
            section.yaml_set_comment_before_after_key(keys[1], below.replace("# ", "").strip(), indent=2)
    return section.pop(key, None)


def _last(section: CommentedMap, key: str) -> tuple[CommentedMap, str]:
    """ruamel.yaml hangs the lines below a block on its last key."""
    while isinstance(inner := section[key], CommentedMap) and inner and not inner.fa.flow_style():
        section, key = inner, list(inner)[-1]
    return section, key


def _comment(section: CommentedMap, key: str) -> tuple[str, str]:
    """Return the comment on the key's line, and the lines below it."""
    section, key = _last(section, key)
    token = section.ca.items.get(key, [None] * 3)[2]
    line, _, below = (token.value if token else "").partition("\n")
    return line, below


def _add_below(section: CommentedMap, key: str, lines: str) -> None:
    line, below = _comment(section, key)
    section, key = _last(section, key)
    if not section.ca.items.get(key, [None] * 3)[2]:
        section.yaml_add_eol_comment("#", key)
    section.ca.items[key][2].value = f"{line}\n{below}{lines}"
