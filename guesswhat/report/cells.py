"""A table is rows of plain text, with the heading first."""

import math
from collections.abc import Collection, Sequence
from statistics import stdev
from typing import Self

Table = list[list[str]]


def cell(value: float | None, digits: int = 2) -> str:
    return "" if value is None or not math.isfinite(value) else f"{value:z.{digits}f}"


class Figures(str):
    """A cell whose text joins several numbers. In CSV, each of them also gets a column of its own."""

    numbers: dict[str, str]

    def __new__(cls, text: str, **numbers: float | None) -> Self:
        self = super().__new__(cls, text)
        self.numbers = {name: cell(value, 4) for name, value in numbers.items()}
        return self


class Link(str):
    """A cell that leads to its evidence."""

    anchor: str

    def __new__(cls, text: str, anchor: str) -> Self:
        self = super().__new__(cls, text)
        self.anchor = anchor
        return self


def spread(values: Sequence[float | None]) -> Figures:
    """Give the mean of the values that were measured, and their standard deviation."""
    measured = [value for value in values if value is not None]
    mean, sd = sum(measured) / len(measured) if measured else None, stdev(measured) if measured[1:] else None
    return Figures(cell(mean) + (f" ± {cell(sd)}" if measured[1:] else ""), mean=mean, sd=sd)


def bounds(low: float, high: float) -> Figures:
    return Figures(f"{cell(low)} to {cell(high)}" if math.isfinite(high) else "", low=low, high=high)


def with_bounds(estimate: float, low: float, high: float, level: str = "95") -> Figures:
    text = cell(estimate) + (f" ({level}% CI {between})" if (between := bounds(low, high)) else "")
    return Figures(text, estimate=estimate, low=low, high=high)


def without(table: Table, headings: Collection[str]) -> Table:
    return [
        [own for own, heading in zip(row, table[0], strict=True) if heading not in headings] for row in table
    ]


def filled(table: Table) -> Table:
    """Leave out the columns that are empty."""
    return without(table, [heading for heading, *cells in zip(*table, strict=True) if not any(cells)])


def with_numbers(table: Table) -> Table:
    """Add a column for each number of the cells that join several."""
    heading, *rows = table
    numbers = [
        {
            f"{name}: {part}": number
            for name, own in zip(heading, row, strict=True)
            if isinstance(own, Figures)
            for part, number in own.numbers.items()
        }
        for row in rows
    ]
    added = sorted(
        dict.fromkeys(name for own in numbers for name in own),
        key=lambda name: heading.index(name.rsplit(": ", 1)[0]),
    )
    return [
        heading + added,
        *(row + [own.get(name, "") for name in added] for row, own in zip(rows, numbers, strict=True)),
    ]
