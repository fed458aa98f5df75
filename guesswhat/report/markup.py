"""Turn tables into Markdown, LaTeX and CSV, and fill in the Jinja pages of templates/.

Questions, categories and labels come from the user's data, and may hold any character. So each format has a
function that escapes text, so that no data can become an HTML tag, a LaTeX command or a spreadsheet formula.
"""

import csv
import io
import re
import unicodedata
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from guesswhat.config.titles import COMMAND_OF_CHARACTER, SUBSCRIPTS, SUPERSCRIPTS, markdown_text
from guesswhat.report.cells import Link, Table

if TYPE_CHECKING:
    import pandas as pd

# How to write each character that LaTeX would misread.
_LATEX_ESCAPES = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after the \\ that ends a row, LaTeX would read a bracket or a star as an option of \\
    "*": "{*}",
    '"': "{''}",
    "\N{MINUS SIGN}": "$-$",
    "\N{MICRO SIGN}": r"$\mu$",
}
# Greek letters, mathematical symbols, superscripts and subscripts are written in math mode, as in $\tau$.
_LATEX_ESCAPES |= {character: f"$\\{command}$" for character, command in COMMAND_OF_CHARACTER.items()}
_LATEX_ESCAPES |= {character: f"$^{{{plain}}}$" for plain, character in SUPERSCRIPTS.items()}  # ²: $^{2}$
_LATEX_ESCAPES |= {character: f"$_{{{plain}}}$" for plain, character in SUBSCRIPTS.items()}  # ₂: $_{2}$

# pdflatex can typeset the Latin letters and the usual punctuation, except those that its default font lacks.
_LATIN_OR_PUNCTUATION = re.compile(r"[ -\u017f\u2013\u2014\u2018\u2019“”…€•]")
_NOT_IN_DEFAULT_FONT = "«»ÐðÞþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲųſ"


def render(template: str, context: dict[str, Any]) -> str:
    """Return a page of templates/, filled in with the values in `context`."""
    environment = _environment(is_latex=template.endswith(".tex"))
    return environment.get_template(template).render(context)


def markdown_table(table: Table, page: str = "") -> str:
    """Return a table in Markdown. Its links lead to anchors on `page`, which by default is the same page."""
    rows = [[markdown_link(cell, page) for cell in row] for row in table]
    rows.insert(1, ["---"] * len(table[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def markdown_link(text: str, page: str) -> str:
    """Return a `Link` as a link to its anchor on `page`, and any other cell as escaped text."""
    if isinstance(text, Link):
        return f"[{markdown_text(text)}]({page}#{text.anchor})"
    return markdown_text(text)


def latex_table(table: Table, columns: str = "", ragged: bool = False) -> str:
    """Return a `tabular` in the style of the booktabs package.

    `columns` is LaTeX's column specification, such as "lrr"; the default suits a table of numbers.
    `ragged` leaves prose in narrow columns unjustified.
    """
    cell_start = r"\raggedright " if ragged else ""
    row_end = r" \tabularnewline" if ragged else r" \\"  # after \raggedright, \\ no longer ends a row
    rows = []
    for row in table:
        cells = [cell_start + latex_text(cell) for cell in row]
        rows.append(" & ".join(cells) + row_end)
    columns = columns or "l" + "r" * (len(table[0]) - 1)
    begin = r"\begin{tabular}{" + columns + "}"
    return "\n".join([begin, r"\toprule", rows[0], r"\midrule", *rows[1:], r"\bottomrule", r"\end{tabular}"])


def latex_text(text: str) -> str:
    """Escape the text so that any LaTeX engine compiles it, with no further package."""
    # NFC joins a letter and its combining accent into one character, which pdflatex can typeset.
    line = unicodedata.normalize("NFC", _on_one_line(text))
    printable = [character for character in line if character.isprintable()]
    parts = []
    for can_typeset, group in groupby(printable, key=_pdflatex_can_typeset):
        characters = "".join(group)
        if can_typeset:
            parts += [_LATEX_ESCAPES.get(character, character) for character in characters]
        else:
            # XeLaTeX and LuaLaTeX can typeset any script, given a font, but pdflatex would stop with an
            # error. So the output tests for \Umathchar, which only the first two define. They get the
            # characters, and pdflatex gets each character's code point instead, such as [U+732B].
            codes = "".join(f"{{[}}U+{ord(character):04X}]" for character in characters)
            parts.append(r"{\ifdefined\Umathchar{}" + characters + r"\else" + codes + r"\fi}")
    return "".join(parts)


def csv_table(table: Table) -> str:
    """Return a table as CSV, with one line for each row."""
    content = io.StringIO()
    writer = csv.writer(content, lineterminator="\n")
    for row in table:
        writer.writerow([csv_text(_on_one_line(cell)) for cell in row])
    return content.getvalue()


def csv_frame(frame: "pd.DataFrame") -> str:
    """Return a data frame as CSV, with four decimals. Its text is not escaped: use `csv_text` for that."""
    return frame.to_csv(index=False, float_format="%.4f", lineterminator="\n")


def csv_text(text: str) -> str:
    """Return the text, with an apostrophe in front if a spreadsheet would take it for a formula."""
    is_negative_number = re.fullmatch(r"-[\d.]+", text)
    if text.lstrip().startswith(("=", "+", "-", "@")) and not is_negative_number:
        return "'" + text
    return text


@cache
def _environment(is_latex: bool) -> Environment:
    """Return Jinja's environment, with the filters `text` and `table` for LaTeX or for Markdown.

    HTML needs neither filter: Jinja escapes its text, and index.html lays out its own tables.
    """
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


def _pdflatex_can_typeset(character: str) -> bool:
    if character in _LATEX_ESCAPES:
        return True
    return bool(_LATIN_OR_PUNCTUATION.match(character)) and character not in _NOT_IN_DEFAULT_FONT


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
