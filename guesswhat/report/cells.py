"""The report's tables, and how numbers are written in their cells.

A table is rows of plain text, with the headings first; markup.py turns it into Markdown, LaTeX or CSV.
Two subclasses of `str` let a cell carry more than its text. `Numbers` keeps its numbers apart for the CSV
files, and `Link` has an anchor for the pages.
"""

import math
from collections.abc import Collection, Sequence
from statistics import stdev
from typing import Self

Table = list[list[str]]


class Numbers(str):
    """A cell whose text joins several numbers, such as "52.00 ± 2.00". In CSV, each number gets a column."""

    numbers: dict[str, str]  # such as {"mean": "52.0000", "sd": "2.0000"}

    def __new__(cls, text: str, **numbers: float | None) -> Self:
        self = super().__new__(cls, text)
        self.numbers = {name: cell(value, digits=4) for name, value in numbers.items()}
        return self


class Link(str):
    """A cell that a page shows as a link, such as a verdict that leads to its evidence."""

    anchor: str  # the HTML id of the element that the link leads to

    def __new__(cls, text: str, anchor: str) -> Self:
        self = super().__new__(cls, text)
        self.anchor = anchor
        return self


def cell(value: float | None, digits: int = 2) -> str:
    """Return a number as text. A number that is missing or not finite gives an empty cell."""
    if value is None or not math.isfinite(value):
        return ""
    return f"{value:z.{digits}f}"  # `z` turns -0.00 into 0.00


def spread(values: Sequence[float | None]) -> Numbers:
    """Return "mean ± standard deviation" of the values that are not None. A single value gets no "±"."""
    measured = [value for value in values if value is not None]
    mean = sum(measured) / len(measured) if measured else None
    if len(measured) < 2:
        return Numbers(cell(mean), mean=mean, sd=None)
    deviation = stdev(measured)
    return Numbers(f"{cell(mean)} ± {cell(deviation)}", mean=mean, sd=deviation)


def bounds(low: float, high: float) -> Numbers:
    """Return an interval as "1.00 to 3.00". An unbounded interval, as from one seed, gives an empty cell."""
    text = f"{cell(low)} to {cell(high)}" if math.isfinite(high) else ""
    return Numbers(text, low=low, high=high)


def with_bounds(estimate: float, low: float, high: float, level: str = "95") -> Numbers:
    """Return an estimate with its confidence interval, if it has one: "2.00 (95% CI 1.00 to 3.00)"."""
    text = cell(estimate)
    interval = bounds(low, high)
    if interval:
        text += f" ({level}% CI {interval})"
    return Numbers(text, estimate=estimate, low=low, high=high)


def without(table: Table, headings: Collection[str]) -> Table:
    """Return the table without the columns that have these headings."""
    kept_columns = [column for column, heading in enumerate(table[0]) if heading not in headings]
    return [[row[column] for column in kept_columns] for row in table]


def without_empty_columns(table: Table) -> Table:
    """Return the table without its empty columns."""
    headings, *rows = table
    empty = [heading for column, heading in enumerate(headings) if not any(row[column] for row in rows)]
    return without(table, empty)


def with_numbers(table: Table) -> Table:
    """Return the table with a further column for each number in its `Numbers` cells.

    For example, a column "Test %" that holds "52.00 ± 2.00" adds the columns "Test %: mean" and "Test %: sd".
    A program that reads the CSV file then need not parse the cells' text.
    """
    headings, *rows = table
    new_columns: dict[str, list[str]] = {}  # by heading, a cell for each row
    for column, heading in enumerate(headings):
        for row_index, row in enumerate(rows):
            text = row[column]
            if isinstance(text, Numbers):
                for name, number in text.numbers.items():
                    cells = new_columns.setdefault(f"{heading}: {name}", [""] * len(rows))
                    cells[row_index] = number

    widened = [headings + list(new_columns)]
    for row_index, row in enumerate(rows):
        widened.append(row + [cells[row_index] for cells in new_columns.values()])
    return widened
