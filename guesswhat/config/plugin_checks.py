"""Import the plug-ins that params.yaml names, and check their arguments against their signatures.

A *plug-in* is a class or function of the user's, named as `plugins.MODULE:NAME`. Its arguments stand beside
that name, in the same section of params.yaml:

    mine: {schedule: single, tau: 1.0, reward: plugins.mine:reward, bonus: 0.1}

Here `bonus` is an argument of the function `reward`. The plug-in's *kind* is the role that it fills, such as
a reward or a schedule of temperatures. checks.py calls `plugin_errors` before anything is trained, so that a
misspelt argument is found in seconds. Each error is a line of text that begins with the dotted key.
"""

import inspect
import re
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.config.plugins import accepted_arguments, build, import_plugin
from guesswhat.config.schema import errors_of_key, nearest
from guesswhat.config.settings import SWITCH_WORDS, BaseMethodSettings, Pluggable, baseline_errors


class _Interface(NamedTuple):
    """How the library calls one kind of plug-in."""

    base_class: str | None  # the dotted name of the class that it must derive from; None for a function
    positional: int  # how many positional arguments the library passes, before those from params.yaml
    # The keyword arguments that the library passes only if the plug-in's signature has them. The values here
    # are stand-ins for the check.
    on_request: dict[str, Any]


_INTERFACES = {
    "schedule": _Interface("guesswhat.tempering.Schedule", 0, {"words": 10, "device": "cpu"}),
    # A function's one positional argument is the batch: the sampled words for a loss, and else the games.
    "loss": _Interface(None, 1, {"progress": 0.0}),
    "reward": _Interface(None, 1, {}),
    "ask": _Interface(None, 1, {}),
    "learner": _Interface("guesswhat.extending.Learner", 1, {}),  # it is given a `LearnerContext`
    # A model's two positional arguments are its settings and its sizes.
    "oracle": _Interface("guesswhat.extending.Oracle", 2, {}),
    "qgen": _Interface("guesswhat.extending.QGen", 2, {}),
    "guesser": _Interface("guesswhat.extending.Guesser", 2, {}),
}
# For each annotation, the types of params.yaml's values that fit it.
_FITTING_TYPES: dict[str, list[type]] = {
    "float": [int, float],
    "int": [int],
    "bool": [bool],
    "str": [str],
    "list": [list],
    "dict": [dict],
    "None": [type(None)],
}
# For a parameter without an annotation, the type of its default decides which annotations are assumed. They
# are lenient: an int counts as a float, because whoever writes `weight=1` would also accept 0.5.
_ANNOTATIONS_BY_DEFAULT: dict[type, list[str]] = {
    bool: ["bool", "int", "None"],
    int: ["float", "None"],
    float: ["float", "None"],
    str: ["str", "None"],
    list: ["list", "None"],
    tuple: ["list", "None"],
    dict: ["dict", "None"],
}


def plugin_errors(params: Params) -> Iterator[str]:
    """Yield the errors of all the plug-ins that the settings name."""
    sections: dict[str, Pluggable] = {"oracle": params.oracle, "qgen": params.qgen, "guesser": params.guesser}
    sections |= {f"methods.{name}": method for name, method in params.methods.items()}
    sections |= {f"questioners.{name}": questioner for name, questioner in params.questioners.items()}
    for section_key, section in sections.items():
        if section.plugins:
            yield from _section_errors(section_key, section)


def _section_errors(section_key: str, section: Pluggable) -> list[str]:
    """Return the errors of the plug-ins in one section, whose dotted key is such as `methods.mine`.

    If a plug-in cannot be imported or called at all, only that error is returned.
    """
    errors = []
    built_in = section.built_in_arguments(vars(section))
    used_arguments = {setting.name for setting in fields(built_in)} if built_in else set()
    section_fields = [setting.name for setting in fields(section)]
    known_names = [*section_fields, *used_arguments]  # to suggest one for a misspelt key
    declared: set[str] = set()  # the plug-ins' named parameters
    for key, name in section.plugins.items():
        kind = section_key if key == "model" else key  # `qgen.model` names a plug-in of the kind `qgen`
        try:
            plugin = _import_as(kind, name)
            parameters = _users_parameters(plugin, kind)
            argument_errors = list(_argument_errors(section_key, section, name, parameters))
            errors += argument_errors
            if not argument_errors:
                errors += [f"{section_key}.{error}" for error in _try_out(section, kind, name)]
        except TypeError as error:
            return [f"{section_key}.{key}: {name} cannot be called: {error}"]
        except GuessWhatError as error:
            return [f"{section_key}.{key}: {error}"]
        used_arguments.update(accepted_arguments(plugin, section.arguments))
        known_names += list(parameters)
        declared.update(parameters)

    plugin_names = " or ".join(section.plugins.values())
    unused = []
    for key, value in section.arguments.items():
        if key in section_fields and key not in declared:
            # The section's own key could not take this value, and no plug-in asks for it either.
            unused += errors_of_key(type(section), key, value, section_key)
        elif key not in used_arguments:
            suggestion = nearest(key, known_names)
            unused.append(f"{section_key}.{key}: no such key, and no argument of {plugin_names}{suggestion}")
    return unused + errors


def _import_as(kind: str, name: str) -> Any:
    """Return the plug-in, or raise an error if it is missing or is not of this kind."""
    module_name, _, _ = name.partition(":")
    stem = Path(module_name.replace(".", "/"))
    if not (stem.with_suffix(".py").is_file() or (stem / "__init__.py").is_file()):
        existing = [file.with_suffix("").as_posix() for file in Path("plugins").rglob("*.py")]
        raise GuessWhatError(
            f"there is no file {stem}.py{nearest(stem, existing)}. A queued experiment sees only the files "
            "that `git add` was given"
        )
    plugin = import_plugin(name)
    base_class = _INTERFACES[kind].base_class
    if base_class and not _is_subclass(plugin, base_class):
        raise GuessWhatError(f"{name} must be a subclass of {base_class}")
    if not base_class and inspect.isclass(plugin):
        role = "`ask`" if kind == "ask" else f"a {kind}"
        raise GuessWhatError(f"{name} is a class, and {role} must be a function")
    return plugin


def _is_subclass(plugin: Any, base_class: str) -> bool:
    """Return whether the plug-in derives from the library's class with this dotted name.

    Only the names are compared, because importing the base classes would import torch, which takes seconds.
    """
    class_name = base_class.split(".")[-1]
    ancestors = getattr(plugin, "__mro__", ())
    return any(base.__name__ == class_name and base.__module__.startswith("guesswhat.") for base in ancestors)


def _users_parameters(plugin: Any, kind: str) -> dict[str, inspect.Parameter]:
    """Return the plug-in's parameters whose values come from params.yaml.

    Those that the library passes itself are left out, and so are *args and **kwargs.
    """
    interface = _INTERFACES[kind]
    parameters = list(inspect.signature(plugin).parameters.values())
    users_parameters = {}
    for parameter in parameters[interface.positional :]:
        is_named = parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if is_named and parameter.name not in interface.on_request:
            users_parameters[parameter.name] = parameter
    return users_parameters


def _try_out(section: Pluggable, kind: str, name: str) -> list[str]:
    """Try the plug-in with its arguments, as far as that is possible without data, and return the errors.

    A schedule is really built. That tells how often it plays each game, which some reward baselines need to
    be twice or more. A model or a function needs data, so its arguments are only bound to its signature,
    which raises a TypeError if one is missing.
    """
    interface = _INTERFACES[kind]
    arguments = section.arguments_for(name) | interface.on_request
    if kind == "schedule":
        assert isinstance(section, BaseMethodSettings)
        schedule = build(name, arguments)
        return list(baseline_errors(section, schedule.plays))
    plugin = import_plugin(name)
    placeholders = range(interface.positional)
    inspect.signature(plugin).bind(*placeholders, **accepted_arguments(plugin, arguments))
    return []


def _argument_errors(
    section_key: str, section: Pluggable, name: str, parameters: dict[str, inspect.Parameter]
) -> Iterator[str]:
    """Yield an error for each parameter with a reserved name, and for each value of the wrong type.

    Most of the section's own keys, such as `kl`, are reserved: their values go to the library alone.
    """
    reserved = {setting.name for setting in fields(section) if not setting.metadata.get("shared")}
    for parameter in parameters:
        if parameter in reserved:
            yield (
                f"{section_key}.{parameter}: {section_key} has this key itself, so it cannot reach {name}; "
                "rename that argument"
            )
    for argument, value in accepted_arguments(import_plugin(name), section.arguments_for(name)).items():
        error = _type_error(value, parameters.get(argument), name)
        if error:
            yield f"{section_key}.{argument}: {error}"


def _type_error(value: Any, parameter: inspect.Parameter | None, plugin_name: str) -> str | None:
    """Return why the value cannot be meant for this parameter, or None if it can.

    The parameter is None for an argument that the plug-in takes through **kwargs.
    """
    wanted = _wanted_types(parameter) if parameter else []
    if wanted and not any(type(value) in _FITTING_TYPES[annotation] for annotation in wanted):
        advice = "; write true or false" if "bool" in wanted else ""
        return f"{value!r} is not allowed; {plugin_name} takes a value of type {wanted[0]}{advice}"
    # The type fits or is unknown. What is left to catch is a string such as "no" where no string is wanted.
    is_annotated_as_text = parameter and re.search(r"\b(str|Literal)\b", str(parameter.annotation))
    if is_annotated_as_text or "str" in wanted:
        return None
    word = _misread_word(value)
    if word:
        return (
            f"{word!r} would reach {plugin_name} as text, which counts as true. Write true, false or null; "
            "or, if text is meant, annotate the argument as str"
        )
    return None


def _wanted_types(parameter: inspect.Parameter) -> list[str]:
    """Return the names of the types that a parameter takes. The list is empty if they are not known."""
    annotation = parameter.annotation
    if annotation is parameter.empty:
        return _ANNOTATIONS_BY_DEFAULT.get(type(parameter.default), [])
    written = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    written = re.sub(r"^(?:typing\.)?Optional\[(.*)\]$", r"\1 | None", written)  # Optional[int] -> int | None
    written = re.sub(r"\[.*\]", "", written)  # list[int] -> list
    names = [part.strip() for part in written.split("|")]
    return names if all(name in _FITTING_TYPES for name in names) else []


def _misread_word(value: Any) -> str | None:
    """Return a word such as `no` or `None` that is this value, or a value within this mapping.

    YAML 1.2 reads such a word as a string, though the user most likely meant true, false or null.
    """
    if isinstance(value, dict):
        for item in value.values():
            word = _misread_word(item)
            if word:
                return word
    if not isinstance(value, str) or value in ("Yes", "No"):  # these two are the game's answers
        return None
    return value if value.lower() in SWITCH_WORDS or value == "None" else None
