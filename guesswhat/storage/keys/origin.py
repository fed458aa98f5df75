"""The record of what a result was made from, which is called its *origin*.

The hash of an origin is the result's *key*. Every *job* (one piece of work, such as one RL run) saves its
origin beside its result. The result is valid as long as that key equals the key that the job would have now,
which current.py computes. The whole record is saved, not only its hash, so that an error can say what
differs.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import Field, asdict, dataclass, field, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from types import NoneType
from typing import Any, Self, get_args

from guesswhat.storage.formats import read_json, write_json
from guesswhat.storage.hashing import value_hash


@dataclass(frozen=True)
class Origin:
    """All that one result was made from. A *digest* is the hash of a result's files."""

    script: str  # the module of `stages/` that did the work
    settings: dict[str, Any]  # the values that the job read, as `hashable_settings` returns them
    code: dict[str, Any]  # the script's number in versions.py, and a hash for each edited file of the library
    plugins: dict[str, str]  # the hash of each module and data file of the user's own code (plug-ins)
    data: dict[str, str]  # the hashes of the user's games, pictures and weights
    inputs: dict[str, str]  # the digest of each result that the job read
    output: str = field(default="", compare=False)  # the digest of the result itself; not part of the key

    @cached_property
    def key(self) -> str:
        return value_hash([self.script, self.settings, self.code, self.plugins, self.data, self.inputs])

    def differences(self, other: "Origin") -> list[str]:
        """Name every setting, file and input that makes the two keys differ."""
        if self.key == other.key:
            return []
        names = [
            *differing_names(self.settings, other.settings),
            *differing_names(self.code, other.code),
            *differing_names(self.plugins, other.plugins),
            *differing_names(self.data, other.data),
            *differing_names(self.inputs, other.inputs),
        ]
        return names or ["the kind of job"]  # only `script` is left to differ

    def save(self, path: Path) -> None:
        write_json(path, "origin", asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """Return the origin in this file, or None if the file is missing or comes from release 0.1."""
        if not path.exists():
            return None
        return cls.of(read_json(path, "origin"))

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> Self | None:
        """Return the origin with this JSON content, or None if it is in release 0.1's keyless format."""
        return cls(**content) if "script" in content else None


def hashable_settings(value: Any) -> Any:
    """Turn settings, which are nested dataclasses and dicts, into the plain JSON values that a key hashes.

    A setting that is switched off (see `_is_switched_off`) is left out. So a new release can add a setting
    that is off by default without changing any key. All other values are recorded even if they are defaults,
    so that an edit to a default changes the key.
    """
    if isinstance(value, dict):
        return {name: hashable_settings(item) for name, item in value.items() if item is not None}
    if is_dataclass(value):
        return _recorded_section(value)
    return value


def differing_names(then: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    """Yield the dotted name, such as `rl.lr`, of each value in which two nested mappings differ."""
    for name in {**then, **now}:  # the names of both, in order
        # A missing value counts as an empty mapping, so that a missing section is reported value by value.
        before = then.get(name, {})
        after = now.get(name, {})
        if isinstance(before, Mapping) and isinstance(after, Mapping):
            for inner_name in differing_names(before, after):
                yield f"{name}.{inner_name}"
        elif before != after:
            yield name


def _recorded_section(section: Any) -> dict[str, Any]:
    """Return the fields of one dataclass of settings, without those that are off or change no result."""
    settings: dict[str, Any] = {}
    for setting in fields(section):
        value = getattr(section, setting.name)
        if setting.name == "arguments":
            # These go to the user's own code, whose result may depend on an argument being None rather than
            # missing, or on the order of a dict. As JSON text, both survive into the hash.
            for name, argument in value.items():
                settings[name] = json.dumps(argument, default=str)
        elif setting.metadata.get("is_hashed", True) and not _is_switched_off(setting, value):
            plain_value = hashable_settings(value)
            if plain_value != {}:  # a subsection in which everything is off is left out too
                settings[setting.name] = plain_value
    return settings


def _is_switched_off(setting: Field[Any], value: Any) -> bool:
    """Return whether a setting has the value that means "off".

    If the setting's type allows None, only None means off, and 0 is a real value: a method's
    `oracle_noise: 0` overrides the game's noise. For any other type, False, 0 and empty values mean off.
    """
    if NoneType in get_args(setting.type):
        return value is None
    return not value
