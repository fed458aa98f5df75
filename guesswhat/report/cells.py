"""A table is rows of plain text, with the heading first."""

import math

Table = list[list[str]]


def cell(value: float | None, digits: int = 2) -> str:
    return "" if value is None or not math.isfinite(value) else f"{value:z.{digits}f}"
