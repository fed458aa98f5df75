"""Import the plug-ins that params.yaml names, and hold their arguments against their signatures."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.config.plugins import accepted, build, import_plugin
from guesswhat.config.schema import nearest
from guesswhat.config.settings import Pluggable, plays_fault

_BASES = {
    "schedule": "guesswhat.tempering.Schedule",
    "oracle": "guesswhat.extending.Oracle",
    "qgen": "guesswhat.extending.QGen",
    "guesser": "guesswhat.extending.Guesser",
}
# How many arguments come first: a function gets the words or the games, and a model its settings and sizes.
_FIRST = {"schedule": 0, "loss": 1, "reward": 1, "ask": 1, "oracle": 2, "qgen": 2, "guesser": 2}
_TYPES = {"float": (int, float), "int": (int,), "bool": (bool,), "str": (str,), "list": (list,)}


def plugin_faults(params: Params) -> Iterator[str]:
    """Yield a line for each fault, which begins with the key."""
    sections: dict[str, Pluggable] = {"oracle": params.oracle, "qgen": params.qgen, "guesser": params.guesser}
    sections |= {f"methods.{name}": method for name, method in params.methods.items()}
    sections |= {f"questioners.{name}": player for name, player in params.questioners.items()}
    for where, section in sections.items():
        if section.plugins:
            yield from _faults(where, section)


def _faults(where: str, section: Pluggable) -> Iterator[str]:
    used, known, faults = set[str](), [each.name for each in fields(section)], list[str]()
    for key, name in section.plugins.items():
        kind = where if key == "model" else key
        try:
            plugin = _imported(name, kind)
            used |= accepted(plugin, section.arguments).keys()
            parameters = _own_parameters(plugin, kind)
            wrong = list(_argument_faults(where, name, parameters, section))
            known += [each.name for each in parameters]
            faults += wrong
            if kind == "schedule" and not wrong:
                schedule = build(name, section.arguments | {"words": 10, "device": "cpu"})
                faults += [f"{where}.{fault}" for fault in plays_fault(section, schedule.plays)]
            elif not wrong:  # a model cannot be built before there is data, nor a function be called
                given = accepted(plugin, section.arguments | ({"progress": 0.0} if kind == "loss" else {}))
                inspect.signature(plugin).bind(*range(_FIRST[kind]), **given)
        except TypeError as error:
            yield f"{where}.{key}: {name} cannot be called: {error}"
            return
        except GuessWhatError as error:
            yield f"{where}.{key}: {error}"
            return
    for key in section.arguments.keys() - used:
        names = " or ".join(section.plugins.values())
        yield f"{where}.{key}: no such key, and no argument of {names}{nearest(key, known)}"
    yield from faults


def _imported(name: str, kind: str) -> Any:
    stem = Path(*name.partition(":")[0].split("."))
    if not (stem.with_suffix(".py").is_file() or (stem / "__init__.py").is_file()):
        others = (file.with_suffix("").as_posix() for file in Path("plugins").rglob("*.py"))
        raise GuessWhatError(
            f"there is no file {stem}.py{nearest(stem, others)}. A queued experiment sees only the files "
            "that `git add` was given"
        )
    plugin = import_plugin(name)
    # By name, since importing the base classes takes seconds.
    bases = {
        each.__name__ for each in getattr(plugin, "__mro__", ()) if each.__module__.startswith("guesswhat.")
    }
    if kind in _BASES and _BASES[kind].rpartition(".")[2] not in bases:
        raise GuessWhatError(f"{name} must be a subclass of {_BASES[kind]}")
    if kind not in _BASES and inspect.isclass(plugin):
        raise GuessWhatError(
            f"{name} is a class, and {'`ask`' if kind == 'ask' else f'a {kind}'} must be a function"
        )
    return plugin


def _own_parameters(plugin: Any, kind: str) -> list[inspect.Parameter]:
    every = list(inspect.signature(plugin).parameters.values())
    named = [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    given = {"schedule": ("words", "device"), "loss": ("progress",)}.get(kind, ())
    return [each for each in named if each not in every[: _FIRST[kind]] and each.name not in given]


def _argument_faults(
    where: str, name: str, parameters: list[inspect.Parameter], section: Pluggable
) -> Iterator[str]:
    arguments: Mapping[str, Any] = section.arguments
    for each in parameters:
        key, wanted = f"{where}.{each.name}", getattr(each.annotation, "__name__", str(each.annotation))
        if each.name in {own.name for own in fields(section)}:
            yield f"{key}: {where} has this key itself, so it cannot reach {name}; rename that argument"
        elif (
            each.name in arguments
            and wanted in _TYPES
            and type(value := arguments[each.name]) not in _TYPES[wanted]
        ):
            yield f"{key}: {value!r} is not allowed; {name} takes a value of type {wanted}"
