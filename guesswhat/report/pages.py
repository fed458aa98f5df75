"""Fill the templates of the HTML, Markdown and LaTeX pages."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from guesswhat.report.markup import latex_table, latex_text, markdown_table, markdown_text


def render(template: str, context: dict[str, Any]) -> str:
    environment = Environment(
        loader=PackageLoader("guesswhat.report"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    if template.endswith(".tex"):
        environment.filters |= {"text": latex_text, "table": latex_table}
    else:
        environment.filters |= {"text": markdown_text, "table": markdown_table}
    return environment.get_template(template).render(context)
