"""Say how each entry of `methods` differs from the paper's method of its name."""

import json
from dataclasses import asdict
from typing import Any

from guesswhat.analysis.published import title
from guesswhat.config.settings import PAPER_METHODS, MethodSettings, PluginSettings
from guesswhat.report.cells import Table
from guesswhat.report.stored import Stored

NOT_THE_PAPERS, OWN_SETTINGS = " (not from the paper)", " (own settings)"


def _flat(method: MethodSettings) -> dict[str, Any]:
    """Return the keys as params.yaml has them, the schedule first."""
    values = {"schedule": method.schedule} | method.arguments
    for key, value in asdict(method).items():
        if not isinstance(value, dict):
            values[key] = value
        elif key != "arguments":
            values |= {
                f"{key}.{inner}": own for inner, own in value.items() if own is not None and own is not False
            }
    return values


def changes(stored: Stored, name: str) -> str:
    """List the keys that the paper's method has otherwise, or all that are set if the paper lacks it."""
    if name not in stored.methods:
        return ""
    usual = _flat(PAPER_METHODS.get(name, PluginSettings("")))
    own = {key: value for key, value in _flat(stored.methods[name]).items() if value != usual.get(key)}
    return ", ".join(
        f"{key} {value if isinstance(value, str) else json.dumps(value)}" for key, value in own.items()
    )


def marked(stored: Stored, name: str) -> str:
    """Return the method's title, with a mark if it is not as the paper has it."""
    if name in stored.methods and name not in stored.papers:
        return title(name) + NOT_THE_PAPERS
    return title(name) + OWN_SETTINGS * bool(changes(stored, name))


def with_column(table: Table, stored: Stored) -> Table:
    """Add the changes to a table whose last rows are the methods."""
    own = [changes(stored, name) for name in stored.runs]
    column = ["differs from the paper", *[""] * (len(table) - 1 - len(own)), *own]
    return [[*row, cell] for row, cell in zip(table, column, strict=True)]


def note(stored: Stored, names: list[str]) -> str:
    """Return a sentence for each of these methods that has a mark."""
    return " ".join(f"{title(name)} has {own}." for name in names if (own := changes(stored, name)))
