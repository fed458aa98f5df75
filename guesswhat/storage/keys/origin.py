"""What a result was made from. The hash of that record is the result's key.

Comparing two keys is the only way in which anything decides whether a result is still valid.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, get_args

from guesswhat.storage.formats import read_json, write_json
from guesswhat.storage.hashing import value_hash

_PARTS = "settings", "code", "plugins", "data", "inputs"


@dataclass(frozen=True)
class Origin:
    script: str  # the module of `stages/` that did the work
    settings: dict[str, Any]  # the resolved values, as `recorded` returns them
    code: dict[str, Any]  # the results version, and a hash for each file that is not as we shipped it
    plugins: dict[str, str]  # the hash of each of the user's modules and of their data files
    data: dict[str, str]  # the hashes of the user's games, pictures and weights
    inputs: dict[str, str]  # the digest of each result that the job read
    output: str = field(default="", compare=False)  # the digest of the result itself; not part of the key

    @cached_property
    def key(self) -> str:
        return value_hash([self.script, *(getattr(self, part) for part in _PARTS)])

    def differences(self, other: "Origin") -> list[str]:
        """Name everything that makes the two keys differ."""
        if self.key == other.key:
            return []
        names = [name for part in _PARTS for name in differing(getattr(self, part), getattr(other, part))]
        return names or ["the kind of job"]

    def save(self, path: Path) -> None:
        write_json(path, "origin", {each.name: getattr(self, each.name) for each in fields(self)})

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """Return the record in this file. A result of release 0.1 or earlier has none that holds a key."""
        return cls.of(read_json(path, "origin")) if path.exists() else None

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> Self | None:
        return cls(**content) if "script" in content else None


def recorded(value: Any) -> Any:
    """Turn settings into plain JSON values.

    A setting that is switched off is left out, so that a release which adds one changes no key. Off means
    None, or else False or 0 for a setting that cannot be None. Other default values are recorded, so
    that an edit to a default changes the key.
    """
    if isinstance(value, dict):
        return {name: recorded(item) for name, item in value.items() if item is not None}
    if not is_dataclass(value):
        return value
    settings: dict[str, Any] = {}
    for each in fields(value):
        item = getattr(value, each.name)
        is_off = item is None if type(None) in get_args(each.type) else not item
        if each.name == "arguments":
            # A plug-in can tell None from a missing argument, and it sees the order of a mapping.
            settings |= {name: json.dumps(argument, default=str) for name, argument in item.items()}
        elif not is_off and recorded(item) != {}:
            settings[each.name] = recorded(item)
    return settings


def differing(then: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    """Yield the dotted name of each value in which two nested mappings differ."""
    for name in {**then, **now}:
        before = then.get(name, {})
        after = now.get(name, {})
        if isinstance(before, Mapping) and isinstance(after, Mapping):
            yield from (f"{name}.{inner}" for inner in differing(before, after))
        elif before != after:
            yield name
