"""Import the plug-ins that params.yaml names, and hold their arguments against their signatures."""

import inspect
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.config.plugins import accepted, build, import_plugin
from guesswhat.config.schema import nearest
from guesswhat.config.settings import SWITCH_WORDS, Pluggable, plays_fault

_BASES = {
    "schedule": "guesswhat.tempering.Schedule",
    "oracle": "guesswhat.extending.Oracle",
    "qgen": "guesswhat.extending.QGen",
    "guesser": "guesswhat.extending.Guesser",
}
# How many arguments come first: a function gets the words or the games, and a model its settings and sizes.
_FIRST = {"schedule": 0, "loss": 1, "reward": 1, "ask": 1, "oracle": 2, "qgen": 2, "guesser": 2}
# For each annotation, the types of params.yaml's values that fit it.
_TYPES: dict[str, list[type]] = {
    "float": [int, float],
    "int": [int],
    "bool": [bool],
    "str": [str],
    "list": [list],
    "dict": [dict],
    "None": [type(None)],
}
# Without an annotation, the default tells the type. A default of 1 allows 0.5, and all allow null.
_LIKE_DEFAULT: dict[type, list[str]] = {
    bool: ["bool", "int", "None"],
    int: ["float", "None"],
    float: ["float", "None"],
    str: ["str", "None"],
    list: ["list", "None"],
    tuple: ["list", "None"],
    dict: ["dict", "None"],
}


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
            arguments = accepted(plugin, section.arguments)
            used |= arguments.keys()
            parameters = _own_parameters(plugin, kind)
            wrong = list(_argument_faults(where, name, parameters, arguments, section))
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
    where: str,
    name: str,
    parameters: list[inspect.Parameter],
    arguments: Mapping[str, Any],
    section: Pluggable,
) -> Iterator[str]:
    keys = {each.name for each in fields(section)}
    for parameter in parameters:
        key = f"{where}.{parameter.name}"
        if parameter.name in keys:
            yield f"{key}: {where} has this key itself, so it cannot reach {name}; rename that argument"
    by_name = {parameter.name: parameter for parameter in parameters}
    for argument, value in arguments.items():  # those that a plug-in takes as **kwargs have no parameter
        fault = _type_fault(value, by_name.get(argument), name)
        if fault:
            yield f"{where}.{argument}: {fault}"


def _type_fault(value: Any, parameter: inspect.Parameter | None, plugin: str) -> str | None:
    """Return why a value cannot be meant for this parameter, or None if it can."""
    wanted = _wanted_types(parameter) if parameter else []
    if wanted and not any(type(value) in _TYPES[name] for name in wanted):
        advice = "; write true or false" if "bool" in wanted else ""
        return f"{value!r} is not allowed; {plugin} takes a value of type {wanted[0]}{advice}"
    takes_text = parameter and re.search(r"\b(str|Literal)\b", f"{parameter.annotation} {wanted}")
    word = None if takes_text else _misread_word(value)
    if word:
        return (
            f"{word!r} would reach {plugin} as text, which counts as true. Write true, false or null; "
            "or, if text is meant, annotate the argument as str"
        )
    return None


def _wanted_types(parameter: inspect.Parameter) -> list[str]:
    """Return the names of the types that a parameter takes. The list is empty if they are not known."""
    if parameter.annotation is parameter.empty:
        return _LIKE_DEFAULT.get(type(parameter.default), [])
    annotation = parameter.annotation
    written = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    written = re.sub(r"^(?:typing\.)?Optional\[(.*)\]$", r"\1 | None", written)
    names = [part.strip() for part in re.sub(r"\[.*\]", "", written).split("|")]
    return names if set(names) <= _TYPES.keys() else []


def _misread_word(value: Any) -> str | None:
    """Return a word such as `no` or `None` that stands as this value, or as a value within this mapping."""
    if isinstance(value, dict):
        return next(filter(None, map(_misread_word, value.values())), None)
    if not isinstance(value, str) or value in ("Yes", "No"):  # these two are the game's answers
        return None
    return value if value.lower() in SWITCH_WORDS or value == "None" else None
