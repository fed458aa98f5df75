"""Pages and tables as HTML, Markdown, LaTeX and CSV. Text from the data stays text in each."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from guesswhat.config import titles as tex
from guesswhat.config.titles import markdown_text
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
    '"': "{''}",
    "\N{MINUS SIGN}": "$-$",
    "\N{MICRO SIGN}": r"$\mu$",
}
_LATEX |= {character: f"$\\{command}$" for character, command in tex.COMMANDS.items()}
_LATEX |= {character: f"$^{{{plain}}}$" for plain, character in tex.SUPERSCRIPTS.items()}
_LATEX |= {character: f"$_{{{plain}}}$" for plain, character in tex.SUBSCRIPTS.items()}
# pdflatex can set the Latin letters and the usual punctuation, except those that its default font lacks.
_IN_DEFAULT_FONT = re.compile(r"(?![«»ÐðÞþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲųſ])[ -\u017f\u2013\u2014\u2018\u2019“”…€•]")


def markdown_link(text: str, page: str) -> str:
    """`page` has the evidence."""
    return f"[{markdown_text(text)}]({page}#{text.anchor})" if isinstance(text, Link) else markdown_text(text)


def markdown_table(table: Table, page: str = "") -> str:
    heading, *rows = ([markdown_link(cell, page) for cell in row] for row in table)
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def latex_text(text: str) -> str:
    """Return text that any LaTeX engine compiles, with no further package."""
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    parts = []
    for is_settable, group in groupby(filter(str.isprintable, line), _is_settable):
        characters = "".join(group)
        if is_settable:
            parts += [_LATEX.get(character, character) for character in characters]
        else:  # XeLaTeX and LuaLaTeX can set any script, given a font. pdflatex would stop
            codes = "".join(f"{{[}}U+{ord(character):04X}]" for character in characters)
            parts.append(rf"{{\ifdefined\Umathchar{{}}{characters}\else{codes}\fi}}")
    return "".join(parts)


def _is_settable(character: str) -> bool:
    return character in _LATEX or bool(_IN_DEFAULT_FONT.match(character))


def latex_table(table: Table, columns: str = "", ragged: bool = False) -> str:
    """Return a `tabular` in the style of the booktabs package.

    The default `columns` suit figures. `ragged` leaves prose in narrow columns unjustified.
    """
    align, end = (r"\raggedright ", r" \tabularnewline") if ragged else ("", r" \\")
    heading, *rows = (" & ".join(align + latex_text(cell) for cell in row) + end for row in table)
    begin = rf"\begin{{tabular}}{{{columns or _figure_columns(table[0])}}}"
    return "\n".join([begin, r"\toprule", heading, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"])


def _figure_columns(headings: Sequence[str]) -> str:
    """Names stand on the left and figures on the right. A warning wraps, or it would shrink the table."""
    return "l" + "".join("p{14em}" if heading == "Warning" else "r" for heading in headings[1:])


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
