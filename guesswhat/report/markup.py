"""Pages and tables as HTML, Markdown, LaTeX and CSV. Text from the data stays text in each."""

import csv
import io
import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from guesswhat.report.cells import Link, Table

_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's \\, a bracket or a star would be read as its option
    "*": "{*}",
    "±": r"$\pm$",
    '"': "{''}",
}


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))


def markdown_link(text: str, page: str) -> str:
    """`page` has the evidence."""
    return f"[{markdown_text(text)}]({page}#{text.anchor})" if isinstance(text, Link) else markdown_text(text)


def markdown_table(table: Table, page: str = "") -> str:
    heading, *rows = ([markdown_link(cell, page) for cell in row] for row in table)
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in " ".join(text.split()) if char.isprintable())


def latex_table(table: Table, columns: str = "", ragged: bool = False) -> str:
    """Return a `tabular` in the style of the booktabs package.

    The default `columns` suit figures. `ragged` leaves prose in narrow columns unjustified.
    """
    align, end = (r"\raggedright ", r" \tabularnewline") if ragged else ("", r" \\")
    heading, *rows = (" & ".join(align + latex_text(cell) for cell in row) + end for row in table)
    begin = rf"\begin{{tabular}}{{{columns or 'l' + 'r' * (len(table[0]) - 1)}}}"
    return "\n".join([begin, r"\toprule", heading, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"])


def csv_text(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would take for a formula."""
    is_number = re.fullmatch(r"-[\d.]+", text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number else text


def csv_table(table: Table) -> str:
    content = io.StringIO()
    rows = ([csv_text(" ".join(cell.split())) for cell in row] for row in table)
    csv.writer(content, lineterminator="\n").writerows(rows)
    return content.getvalue()


def render(template: str, context: dict[str, Any]) -> str:
    return _environment(template.endswith(".tex")).get_template(template).render(context)


@cache
def _environment(is_latex: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("guesswhat.report"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    if is_latex:
        environment.filters |= {"text": latex_text, "table": latex_table}
    else:
        environment.filters |= {"text": markdown_text, "table": markdown_table, "link": markdown_link}
    return environment
