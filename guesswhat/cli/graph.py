"""Renew a project's dvc.yaml from the package's, and carry over what the user has added to it."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.yamlfile import has_content, read_yaml
from guesswhat.config.yamlspans import Edit, Span, apply_edits, find_spans, indentation, line_start, next_line

_SHIPPED = paths.SHIPPED / paths.GRAPH
# An earlier release had these, so they are not the user's.
_RETIRED_STAGES = "replicate", "objects", "other_oracle", "belief", "learn", "score"


class Graph(NamedTuple):
    text: str
    added_stages: list[str]  # the user's own
    replaced_stages: list[str]  # the package's stages that the project's file defined differently


def renewed_graph(path: Path) -> Graph:
    """Return the package's dvc.yaml, with the stages, plots, variables and sections that only `path` has.

    Each of those is copied as text, with the comments in it and above it.
    """
    shipped, shipped_text = read_yaml(_SHIPPED), _text_of(_SHIPPED)
    present, present_text = read_yaml(path), _text_of(path)
    stages = present.get("stages") or {}
    replaced = [name for name, stage in shipped["stages"].items() if name in stages and stages[name] != stage]
    _refuse_taken_names(path, {name: stages[name] for name in replaced})
    added = [name for name in stages if name not in shipped["stages"] and not _is_retired(name, stages[name])]

    wanted = present | shipped
    wanted["stages"] = shipped["stages"] | {name: stages[name] for name in added}
    shipped_sections = {key.text: value for key, value in find_spans(shipped_text).pairs}
    edits: list[Edit] = []
    # A section of the user's stays above or below the stages, since an anchor must come before its aliases.
    above = below = ""
    is_below_stages = False
    for key, section in find_spans(present_text).pairs:
        name = key.text
        if name == "stages":
            is_below_stages = True
            for stage, definition in section.pairs:
                if stage.text in added:
                    lines = _lines_of(present_text, stage.start, definition.end)
                    edits.append(_at_end_of(shipped_sections[name], shipped_text, "\n" + lines))
        elif name in shipped:
            for span, item in _added_items(section, present[name] or [], shipped[name]):
                wanted[name] = [*wanted[name], item]
                lines = _lines_of(present_text, span.start, span.end)
                edits.append(_at_end_of(shipped_sections[name], shipped_text, lines))
        elif is_below_stages:
            below += "\n" + _lines_of(present_text, key.start, section.end)
        else:
            above += _lines_of(present_text, key.start, section.end) + "\n"

    text = above + apply_edits(shipped_text, edits) + below
    if not has_content(text, wanted):
        raise GuessWhatError(
            f"{path}: what you added to it cannot be carried over. Start each of your stages and plots "
            "on a new line, and write out any YAML alias whose anchor is in one of the package's stages"
        )
    return Graph(text, added, replaced)


def _at_end_of(section: Span, text: str, lines: str) -> Edit:
    """Return the edit that adds these lines to a section, indented as its other parts are."""
    place = next_line(text, section.end)
    return Edit(place, place, textwrap.indent(lines, indentation(text, section.children[0].start)))


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig").rstrip("\n") + "\n"


def _runs_a_script(stage: Any) -> bool:
    """Return whether the stage runs a script of `stages/`, as every stage of the package does."""
    return "-m stages." in str(stage)


def _is_retired(name: str, stage: Any) -> bool:
    return name in _RETIRED_STAGES and _runs_a_script(stage)


def _refuse_taken_names(path: Path, stages: dict[str, Any]) -> None:
    for name, stage in stages.items():
        if not _runs_a_script(stage):
            raise GuessWhatError(
                f"{path}: the package has a stage {name} too, and yours does not run its script. "
                "Rename your stage, or undo your change to its command. Then commit"
            )


def _added_items(section: Span, items: list[Any], shipped: list[Any]) -> Iterator[tuple[Span, Any]]:
    """Yield the items of `plots` or `vars` whose names the package lacks, each with its span."""
    shipped_names = [_name_of(item) for item in shipped]
    for span, item in zip(section.children, items, strict=True):
        if _name_of(item) not in shipped_names:
            yield span, item


def _name_of(item: Any) -> Any:
    """Return what identifies an item: a file's name, or the keys of a mapping, such as a plot's title."""
    return list(item) if isinstance(item, dict) else item


def _lines_of(text: str, start: int, end: int) -> str:
    """Return the lines of this part of the text and the comment lines just above, moved to the margin."""
    indent = indentation(text, start)
    first = line_start(text, start)
    while first and text[line_start(text, first - 1) : first].startswith(indent + "#"):
        first = line_start(text, first - 1)
    lines = text[first : next_line(text, end)].splitlines(keepends=True)
    return "".join(line.removeprefix(indent) for line in lines)
