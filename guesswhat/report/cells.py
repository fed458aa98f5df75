"""The report's tables, and how numbers are written in their cells.

A table is rows of plain text, with the headings first; markup.py turns it into Markdown, LaTeX or CSV.
Three subclasses of `str` let a cell carry more than its text. `Numbers` keeps its numbers apart for the CSV
files, `Link` has an anchor for the pages, and `Abbreviated` has a shorter text for the pages.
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


class Abbreviated(str):
    """A cell that a page shows in a shorter form than a CSV file does, such as a title with a mark."""

    short: str

    def __new__(cls, text: str, short: str) -> Self:
        self = super().__new__(cls, text)
        self.short = short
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


def abbreviated(table: Table) -> Table:
    """Return the table with each `Abbreviated` cell in its short form."""
    return [[text.short if isinstance(text, Abbreviated) else text for text in row] for row in table]


def with_last_column(table: Table, heading: str, last_cells: list[str]) -> Table:
    """Add a column whose cells go into the table's last rows. Earlier rows, such as Chance, get no text."""
    empty_cells = ["" for _ in range(len(table) - 1 - len(last_cells))]
    column = [heading, *empty_cells, *last_cells]
    return [[*row, text] for row, text in zip(table, column, strict=True)]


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
