"""Turn the plain values of a YAML file into typed dataclasses, and name every key that is wrong.

params.py calls `parse` with the dataclasses of settings.py. Their annotations say what a file may hold:

    bool, Literal["sgd", "adam"]       one of these values
    Annotated[int, Rule(...)]          a value of that type for which the rule holds
    list[X]                            a list that is not empty
    dict[str, X], or a dataclass       a mapping that is not empty, unless its field is an `optional_mapping`
    X | None, X | Plugin, X | list[X]  either of the two
    a union of dataclasses             one of them, selected by a key such as `schedule: dynamic`

A *plug-in* is a class or function of the user's, which the file names as `plugins.MODULE:NAME`.
"""

import datetime
import difflib
import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.plugins import FORM, is_plugin

T = TypeVar("T")


@dataclass(frozen=True)
class Rule:
    """A condition on a value, and its wording for an error message."""

    allows: str  # completes the message "... is not allowed; use ", as in "a number above 0"
    holds: Callable[[Any], bool]


Plugin = Annotated[str, Rule(f"a plug-in, named as {FORM}", is_plugin)]
_OR_PLUGIN = f", or a plug-in, named as {FORM}"

# A section that names a plug-in may have keys that its dataclass does not know. They are the plug-in's
# arguments, and are collected in the dataclass's field of this name.
ARGUMENTS = "arguments"


def optional(default: T) -> T:
    """Mark a dataclass's field as one that a file may leave out."""
    return field(default=default, metadata={"optional": True})


def shared_with_plugins(is_hashed: bool = True) -> Any:
    """Mark an optional key whose name a plug-in may also use for an argument of its own.

    A plug-in that declares such an argument receives the key's value. If the key cannot take the value, as in
    `start_from: 2.0`, it goes to the plug-in alone. A key that changes no result is not `is_hashed`.
    """
    return field(default=None, metadata={"optional": True, "shared": True, "is_hashed": is_hashed})


def optional_mapping() -> Any:
    """Mark a mapping that a file may leave out, or leave empty."""
    return field(default_factory=dict, metadata={"optional": True, "may_be_empty": True})


def parse(kind: type[T], value: Any) -> T:
    """Build the dataclass `kind` from plain values, or raise one error with a line for each wrong key."""
    parser = _Parser()
    parsed = parser.parse(kind, value, key="")
    if parser.errors:
        raise GuessWhatError("\n".join(parser.errors))
    return parsed


def errors_of_key(kind: Any, name: str, value: Any, section_key: str) -> list[str]:
    """Return what is wrong with this value for the field `name` of the dataclass `kind`."""
    parser = _Parser()
    parser.parse(_annotations(kind)[name], value, subkey(section_key, name))
    return parser.errors


def nearest(given: object, choices: Iterable[str]) -> str:
    """Return " (did you mean X?)" if one of the choices is near what was given, and otherwise ""."""
    matches = difflib.get_close_matches(str(given), choices, n=1)
    return f" (did you mean {matches[0]}?)" if matches else ""


def one_of(given: object, choices: Iterable[str]) -> str:
    """Return "one of A, B, C" for an error message, with a suggestion if one is near what was given."""
    choices = list(choices)
    return f"one of {', '.join(choices)}{nearest(given, choices)}"


def subkey(key: str, name: object) -> str:
    """Return the dotted key of `name` inside the section `key`. The top level has the key ""."""
    return f"{key}.{name}" if key else str(name)


class _Parser:
    """Walks through the values, and collects all the errors instead of stopping at the first.

    In each method, `kind` is an annotation, and `key` is the value's place in the file, such as `rl.lr`.
    A value that is refused becomes None.
    """

    def __init__(self) -> None:
        self.errors: list[str] = []

    def parse(self, kind: Any, value: Any, key: str, or_else: str = "") -> Any:
        """Return the value as a `kind`. `or_else` ends the error message with what else is allowed."""
        # For `list[int]`, the origin is `list`, and the type arguments are `(int,)`.
        origin = get_origin(kind)
        type_args = get_args(kind)
        is_union = origin in (Union, UnionType)
        is_union_of_dataclasses = is_union and all(is_dataclass(option) for option in type_args)
        if is_union and not is_union_of_dataclasses:
            return self._parse_either(type_args, value, key)

        # Each branch returns the value if it is valid. Otherwise it words what is allowed, for the error.
        if is_union_of_dataclasses or origin is dict or is_dataclass(kind):
            if isinstance(value, dict) and value:
                return self._parse_mapping(kind, value, key)
            allows = "a mapping of keys to values"
        elif origin is list:
            if isinstance(value, list) and value:
                return [self.parse(type_args[0], item, f"{key}[{index}]") for index, item in enumerate(value)]
            allows = "a list of one or more values, such as [1, 2]"
        elif origin is Literal:
            # The types are compared too, because to Python 1 equals True.
            if any(value == choice and type(value) is type(choice) for choice in type_args):
                return value
            allows = one_of(value, [str(choice).lower() for choice in type_args])
        elif origin is Annotated:
            base_type, rule = type_args
            if _has_type(value, base_type) and rule.holds(value):
                return float(value) if base_type is float else value
            allows = rule.allows
        else:
            assert kind is bool, kind
            if isinstance(value, bool):
                return value
            allows = "true or false"
        self._refuse(key, value, allows + or_else)
        return None

    def _parse_either(self, options: tuple[Any, ...], value: Any, key: str) -> Any:
        """Parse a value whose annotation is `X | Plugin` or `X | list[X]`, or that may also be None."""
        if options[-1] is NoneType and value is None:
            return None
        first, second = options[:2]
        if second is NoneType:
            return self.parse(first, value, key, or_else=", or null")
        if second == Plugin:
            return value if is_plugin(value) else self.parse(first, value, key, or_else=_OR_PLUGIN)
        return self.parse(second if isinstance(value, list) else first, value, key)

    def _parse_mapping(self, kind: Any, mapping: dict[Any, Any], key: str) -> Any:
        """Parse a mapping whose annotation is `dict[str, X]`, a dataclass, or a union of dataclasses."""
        if get_origin(kind) is dict:
            _, item_kind = get_args(kind)
            return {name: self.parse(item_kind, item, subkey(key, name)) for name, item in mapping.items()}
        if is_dataclass(kind):
            return self._parse_dataclass(kind, mapping, key)
        selected = self._select_dataclass(get_args(kind), mapping, key)
        return self._parse_dataclass(selected, mapping, key) if selected else None

    def _select_dataclass(self, options: tuple[Any, ...], mapping: dict[Any, Any], key: str) -> Any:
        """Return the dataclass that the mapping is meant for, or None if there is none.

        The options all have the same first positional field, the *selector*, each with its own default. For
        example, `schedule: dynamic` selects the class whose field `schedule` has the default "dynamic".
        The last option is for a mapping whose selector names a plug-in.
        """
        built_in = options[:-1]
        selector = built_in[0].__match_args__[0]  # `__match_args__` lists the positional fields
        # A field's default is an attribute of the class, so this gives {"dynamic": DynamicSettings, ...}.
        classes = {getattr(option, selector): option for option in built_in}
        given = mapping.get(selector)
        if is_plugin(given):
            return options[-1]
        if isinstance(given, str) and given in classes:
            return classes[given]
        choices = one_of(given, classes) + _OR_PLUGIN
        self.errors.append(f"{subkey(key, selector)}: {given!r} is not allowed; use {choices}")
        return None

    def _parse_dataclass(self, kind: Any, mapping: dict[Any, Any], key: str) -> Any:
        """Build the dataclass from the mapping. After any error in the file, return None instead."""
        annotations = _annotations(kind)
        if hasattr(kind, "implied_by"):  # the values of some keys change the defaults of others
            mapping = kind.implied_by(mapping) | mapping
        arguments = self._arguments(kind, mapping, key)
        for setting in fields(kind):
            if setting.name not in mapping and not setting.metadata.get("optional"):
                self.errors.append(f"{subkey(key, setting.name)}: this key is missing")

        may_be_empty = {setting.name for setting in fields(kind) if setting.metadata.get("may_be_empty")}
        values = {}
        for name, annotation in annotations.items():
            if name == ARGUMENTS or name not in mapping or name in arguments:
                continue
            if name in may_be_empty and mapping[name] == {}:
                continue
            values[name] = self.parse(annotation, mapping[name], subkey(key, name))
        if arguments:
            values[ARGUMENTS] = arguments
        return None if self.errors else kind(**values)

    def _arguments(self, kind: Any, mapping: dict[Any, Any], key: str) -> dict[Any, Any]:
        """Return the keys and values that are meant for a plug-in, or for a built-in part such as PPO.

        Those are the keys that the dataclass does not know. If the mapping names no such part, each of them
        is reported as an error.
        """
        annotations = _annotations(kind)
        known = [name for name in annotations if name != ARGUMENTS]
        arguments = {name: item for name, item in mapping.items() if name not in known}

        built_in = kind.built_in_arguments(mapping) if ARGUMENTS in annotations else None
        built_in_names = list(_annotations(built_in)) if built_in else []
        for name in built_in_names:
            if name in arguments:
                self.errors += errors_of_key(built_in, name, arguments[name], key)

        names_a_plugin = ARGUMENTS in annotations and any(is_plugin(mapping.get(name)) for name in known)
        if not names_a_plugin:
            for name in arguments:
                if name not in built_in_names:
                    choices = one_of(name, built_in_names + known)
                    self.errors.append(f"{subkey(key, name)}: no such key; use {choices}")
            return arguments

        for setting in fields(kind):
            is_shared = setting.metadata.get("shared") and setting.name in mapping
            if is_shared and errors_of_key(kind, setting.name, mapping[setting.name], key):
                arguments[setting.name] = mapping[setting.name]
        for name, item in arguments.items():
            if not _survives_json({name: item}):
                self._refuse(
                    subkey(key, name), item, "a number, text, true, false, null, a list or a mapping"
                )
        return arguments

    def _refuse(self, key: str, value: Any, allows: str) -> None:
        if isinstance(value, datetime.date):
            reason = f"{value} is read as a date, which is not allowed; put it in quotes"
        else:
            reason = f"{value!r} is not allowed; use {allows}"
        self.errors.append(f"{key or 'the top level'}: {reason}")


def _annotations(kind: Any) -> dict[str, Any]:
    """Return the annotation of each field of a dataclass, by name.

    The keyword-only fields come last, so that an error message lists a method's own keys, such as `tau`,
    before the many optional keys that it inherits.
    """
    hints = get_type_hints(kind, include_extras=True)
    ordered = sorted(fields(kind), key=lambda setting: bool(setting.kw_only))
    return {setting.name: hints[setting.name] for setting in ordered}


def _has_type(value: Any, base_type: type) -> bool:
    """Return whether the value has exactly this type. Any finite number counts as a float."""
    if base_type is float:
        return type(value) in (int, float) and math.isfinite(value)
    return base_type is object or type(value) is base_type


def _survives_json(value: Any) -> bool:
    """Return whether the value is unchanged by a round trip through JSON, in which settings are saved."""
    try:
        return bool(json.loads(json.dumps(value)) == value)
    except TypeError:
        return False
