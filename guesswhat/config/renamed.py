"""The older names of some keys of params.yaml. They keep working."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from guesswhat.config.schema import optional
from guesswhat.config.settings import (
    Chance,
    DecodingSettings,
    GameSettings,
    MethodSettings,
    OptimizerSettings,
)

# `dvc exp run -S KEY=...` needs the key in params.yaml, so the file lists those of `beyond` with this value.
UNSET = "unset"


@dataclass(frozen=True)
class _Beyond(OptimizerSettings):
    """An entry's `beyond`, which is now its `guesser`, `decoding` and `rl`. A value that is set here wins."""

    belief: bool = optional(False)
    no_repeats: bool = optional(False)
    stop_at: Chance | None = optional(None)

    def applied_to(self, method: MethodSettings, keys: Iterable[str]) -> MethodSettings:
        given = {name: getattr(self, name) for name in keys}
        changes: dict[str, Any] = {"guesser": "belief" if self.belief else None} if "belief" in given else {}
        for section, kind in (("decoding", DecodingSettings), ("rl", OptimizerSettings)):
            if own := {each.name: given[each.name] for each in fields(kind) if each.name in given}:
                changes[section] = replace(getattr(method, section) or kind(), **own)
        return replace(method, **changes)


@dataclass(frozen=True)
class _Entry:
    beyond: _Beyond | None


@dataclass(frozen=True)
class _QGen:
    no_repeats: bool | None


@dataclass(frozen=True)
class _Guesser:
    stop_at: Chance | None


@dataclass(frozen=True)
class OldKeys:
    """`qgen.no_repeats` and `guesser.stop_at` are now in `game.decoding`."""

    qgen: _QGen
    guesser: _Guesser
    methods: dict[str, _Entry] | None

    def applied_to_game(self, game: GameSettings) -> GameSettings:
        old = DecodingSettings(bool(self.qgen.no_repeats), self.guesser.stop_at)
        return replace(game, decoding=game.decoding.plus(old))

    def applied_to(
        self, methods: dict[str, MethodSettings], content: dict[str, Any]
    ) -> dict[str, MethodSettings]:
        """`content` is what these keys were parsed from. It tells a null from a key that is left out."""
        return methods | {
            name: entry.beyond.applied_to(methods[name], content["methods"][name]["beyond"])
            for name, entry in (self.methods or {}).items()
            if entry.beyond
        }


def take_old_keys(content: dict[str, Any]) -> dict[str, Any]:
    """Remove the older keys from the content of params.yaml, and return them as `OldKeys` is laid out."""

    def take(sections: dict[str, Any], name: str, key: str) -> dict[str, Any]:
        if not isinstance(section := sections.get(name), dict):
            return {key: None}
        sections[name] = {other: value for other, value in section.items() if other != key}  # may be an alias
        if isinstance(value := section.get(key), dict):
            value = {inner: given for inner, given in value.items() if given != UNSET} or None
        return {key: value}

    methods = content["methods"] if isinstance(content.get("methods"), dict) else {}
    return {
        "qgen": take(content, "qgen", "no_repeats"),
        "guesser": take(content, "guesser", "stop_at"),
        "methods": {name: take(methods, name, "beyond") for name in list(methods)} or None,
    }


def older_name(key: tuple[str, ...]) -> tuple[str, ...] | None:
    """Return the older name of a key of params.yaml, if it has one."""
    match key:
        case ("game", "decoding", "no_repeats"):
            return "qgen", "no_repeats"
        case ("game", "decoding", "stop_at"):
            return "guesser", "stop_at"
        case ("methods", entry, "decoding" | "rl", name):
            return "methods", entry, "beyond", name
    return None
