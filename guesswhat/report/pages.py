"""Fill the Markdown and HTML templates. Text from the data stays text in both."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from guesswhat.report.tables import Table


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))


def markdown_table(table: Table) -> str:
    heading, *rows = ([markdown_text(cell) for cell in row] for row in table)
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def render(template: str, context: dict[str, Any]) -> str:
    environment = Environment(
        loader=PackageLoader("guesswhat.report"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"text": markdown_text, "table": markdown_table}
    return environment.get_template(template).render(context)
