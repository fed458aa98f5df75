"""Turn plain values into typed dataclasses, naming every key that is wrong and what it allows."""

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
_OR_PLUGIN = f", or a plug-in, named as {FORM}"


@dataclass(frozen=True)
class Rule:
    """A condition on a value, and its wording for an error message."""

    allows: str
    holds: Callable[[Any], bool]


Plugin = Annotated[str, Rule(f"a plug-in, named as {FORM}", is_plugin)]
ARGUMENTS = "arguments"  # no key itself: beside a plug-in, this field takes the keys that are no field


def optional(default: T) -> T:
    """Mark a dataclass's field as one that a file may leave out."""
    return field(default=default, metadata={"optional": True})


def optional_mapping() -> Any:
    """Mark a mapping that a file may leave out, or leave empty."""
    return field(default_factory=dict, metadata={"optional": True, "may_be_empty": True})


def parse(kind: type[T], value: Any) -> T:
    """Build the dataclass `kind`, or raise one error with a line for each fault."""
    faults: list[str] = []
    parsed = _parse(kind, value, "", faults)
    if faults:
        raise GuessWhatError("\n".join(faults))
    return parsed


def nearest(given: object, choices: Iterable[str]) -> str:
    """Word a suggestion, if one of the choices is near what was given."""
    near = difflib.get_close_matches(str(given), choices, 1)
    return f" (did you mean {near[0]}?)" if near else ""


def one_of(given: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    return f"one of {', '.join(choices)}{nearest(given, choices)}"


def _parse(kind: Any, value: Any, key: str, faults: list[str], or_else: str = "") -> Any:
    origin, args = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType) and NoneType in args:
        return None if value is None else _parse(args[0], value, key, faults, ", or null")
    if origin in (Union, UnionType) and args[1] == Plugin:
        return value if is_plugin(value) else _parse(args[0], value, key, faults, _OR_PLUGIN)
    if origin in (Union, UnionType) and get_origin(args[1]) is list:  # one value, or several
        return _parse(args[isinstance(value, list)], value, key, faults)
    if origin in (Union, UnionType, dict) or is_dataclass(kind):
        if isinstance(value, dict) and value:
            return _parse_mapping(kind, value, f"{key}." if key else "", faults)
        allows = "a mapping of keys to values"
    elif origin is list:
        if isinstance(value, list) and value:
            return [_parse(args[0], item, f"{key}[{i}]", faults) for i, item in enumerate(value)]
        allows = "a list of one or more values, such as [1, 2]"
    elif origin is Literal:
        if any(value == arg and type(value) is type(arg) for arg in args):  # to Python, 1 equals true
            return value
        allows = one_of(value, (str(arg).lower() for arg in args))
    elif origin is Annotated:
        base, rule = args
        is_number = type(value) in (int, float) and math.isfinite(value)
        if (is_number if base is float else base in (type(value), object)) and rule.holds(value):
            return float(value) if base is float else value
        allows = rule.allows
    else:
        assert kind is bool, kind
        if isinstance(value, bool):
            return value
        allows = "true or false"
    faults.append(f"{key or 'the top level'}: {_refused(value, allows + or_else)}")
    return None


def _refused(value: Any, allows: str) -> str:
    if isinstance(value, datetime.date):
        return f"{value} is read as a date, which is not allowed; put it in quotes"
    return f"{value!r} is not allowed; use {allows}"


def _parse_mapping(kind: Any, value: dict[Any, Any], prefix: str, faults: list[str]) -> Any:
    origin, args = get_origin(kind), get_args(kind)
    if origin is dict:
        return {name: _parse(args[1], item, f"{prefix}{name}", faults) for name, item in value.items()}
    if origin in (Union, UnionType):  # dataclasses that are told apart by their first positional field
        *own, for_plugins = args
        tag = own[0].__match_args__[0]
        options = {getattr(option, tag): option for option in own}
        given = value.get(tag)
        if not is_plugin(given) and (not isinstance(given, str) or given not in options):
            faults.append(
                f"{prefix}{tag}: {given!r} is not allowed; use {one_of(given, options)}{_OR_PLUGIN}"
            )
            return None
        kind = options.get(given, for_plugins)
    types = get_type_hints(kind, include_extras=True)
    hints = {
        each.name: types[each.name] for each in sorted(fields(kind), key=lambda each: each.kw_only is True)
    }
    takes_plugins = hints.pop(ARGUMENTS, None) is not None
    others = {name: item for name, item in value.items() if name not in hints}
    if not (takes_plugins and any(is_plugin(value.get(name)) for name in hints)):
        faults += [f"{prefix}{name}: no such key; use {one_of(name, hints)}" for name in others]
        others = {}
    faults += [
        f"{prefix}{name}: {_refused(item, 'a number, text, true, false, null, a list or a mapping')}"
        for name, item in others.items()
        if not _can_be_stored({name: item})
    ]
    required = [each.name for each in fields(kind) if not each.metadata.get("optional")]
    faults += [f"{prefix}{name}: this key is missing" for name in required if name not in value]
    empty = [
        each.name for each in fields(kind) if "may_be_empty" in each.metadata and value.get(each.name) == {}
    ]
    values = {
        name: _parse(hints[name], value[name], prefix + name, faults)
        for name in hints
        if name in value and name not in empty
    }
    return None if faults else kind(**values, **{ARGUMENTS: others} if others else {})


def _can_be_stored(value: Any) -> bool:
    try:
        return bool(json.loads(json.dumps(value)) == value)
    except TypeError:
        return False
