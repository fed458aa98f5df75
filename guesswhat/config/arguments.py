"""Check the lists and numbers that a user's program passes to the library, or that its players return."""

from collections.abc import Mapping, Set
from typing import Any

from guesswhat.config.errors import GuessWhatError


def read_list(values: Any, count: int | None, requirement: str) -> list[Any]:
    """Return the plain values of a list, a tuple, an array, a tensor or a Series.

    Any other type is refused, and so is a length other than `count`, unless that is None. `requirement` is
    a sentence that says what the caller expects, and the error message begins with it.
    """
    if not _is_like_a_list(values):
        raise GuessWhatError(f"{requirement}; this is a {type(values).__name__}")
    if count is not None and len(values) != count:
        raise GuessWhatError(f"{requirement}; this one has {len(values)}")
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def _is_like_a_list(values: Any) -> bool:
    """Return whether iterating over `values` gives its items in order.

    A dict or a DataFrame would give its keys, a string would give its characters, and a set has no order.
    """
    is_data_frame = hasattr(values, "columns")
    if is_data_frame or isinstance(values, str | bytes | Mapping | Set):
        return False
    return hasattr(values, "__len__") and not _is_scalar_array(values)


def _is_scalar_array(value: Any) -> bool:
    return getattr(value, "ndim", None) == 0


def read_whole_number(name: str, value: Any, least: int, most: int | None = None) -> int:
    """Return `value` as a Python integer, or raise an error if it is not an integer within the limits.

    NumPy's and torch's integers are accepted too. `name` is the argument's name, for the error message.
    """
    number = value.item() if _is_scalar_array(value) else value
    if type(number) is int and least <= number and (most is None or number <= most):
        return number
    allowed = f"a whole number of {least} or more" if most is None else f"{least} to {most}"
    raise GuessWhatError(f"{name}: {value!r} is not allowed; use {allowed}")


def read_optional_count(name: str, value: Any) -> int | None:
    """Return an argument that must be None or a whole number of 1 or more."""
    return None if value is None else read_whole_number(name, value, least=1)
