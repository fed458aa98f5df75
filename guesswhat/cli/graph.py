"""Renew a project's dvc.yaml from the package's, and carry over what the user has added to it.

dvc.yaml defines the *graph* of stages. `guesswhat update` calls `renewed_graph`, which starts from the
*shipped* file, the one in the installed package. The user's stages, plots, variables and top-level sections
are copied into it as text, so that they keep their comments. A *span*, from config/yamlspans.py, is the range
of characters that one YAML value takes up.
"""

import textwrap
from pathlib import Path
from typing import Any, NamedTuple

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.yamlfile import has_content, read_yaml
from guesswhat.config.yamlspans import Edit, Span, apply_edits, find_spans, indentation, line_start, next_line

# An earlier release had these stages, so they are not the user's.
_RETIRED_STAGES = ("replicate", "objects", "other_oracle", "belief", "learn", "score")


class Graph(NamedTuple):
    """A renewed dvc.yaml."""

    text: str
    added_stages: list[str]  # the names of the user's own stages, which were carried over
    replaced_stages: list[str]  # the package's stages that the project's file defined differently


def renewed_graph(path: Path) -> Graph:
    """Return the package's dvc.yaml, with the stages, plots, variables and sections that only `path` has."""
    shipped = _GraphFile(paths.PROJECT_TEMPLATE / paths.GRAPH)
    project = _GraphFile(path)
    replaced = _replaced_stages(project, shipped)
    added = _added_stages(project, shipped)

    # The new file is built twice: as text, by `edits`, and as parsed content, in `wanted`. Copying text can
    # go wrong with an unusual layout, so the text is parsed at the end and must equal `wanted`.
    wanted = project.content | shipped.content
    wanted["stages"] = shipped.stages | {name: project.stages[name] for name in added}
    edits = []
    for section in project.sections:
        if section == "stages":
            for key, definition in project.sections[section].pairs:
                if key.text in added:
                    edits.append(shipped.append_to(section, "\n" + project.lines(key.start, definition.end)))
        elif section in shipped.sections:  # the lists `plots` and `vars`
            for span, item in _added_items(section, project, shipped):
                wanted[section] = [*wanted[section], item]
                edits.append(shipped.append_to(section, project.lines(span.start, span.end)))
    above, below = _added_sections(project, shipped)
    text = above + apply_edits(shipped.text, edits) + below

    if not has_content(text, wanted):
        raise GuessWhatError(
            f"{path}: what you added to it cannot be carried over. Start each of your stages and plots "
            "on a new line, and write out any YAML alias whose anchor is in one of the package's stages"
        )
    return Graph(text, added, replaced)


class _GraphFile:
    """One dvc.yaml, both as content and as text."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.content = read_yaml(path)
        self.stages: dict[str, Any] = self.content.get("stages") or {}
        self.text = path.read_text(encoding="utf-8-sig").rstrip("\n") + "\n"
        self.root = find_spans(self.text)
        # The span of each top-level value, such as `stages` or `plots`.
        self.sections = {key.text: value for key, value in self.root.pairs}

    def lines(self, start: int, end: int) -> str:
        """Return the whole lines that hold `text[start:end]`, and the comments just above them, dedented."""
        indent = indentation(self.text, start)
        first = line_start(self.text, start)
        while first > 0:  # move up, for as long as the line above is a comment with the same indentation
            line_above = line_start(self.text, first - 1)
            if not self.text[line_above:first].startswith(indent + "#"):
                break
            first = line_above
        lines = self.text[first : next_line(self.text, end)].splitlines(keepends=True)
        return "".join(line.removeprefix(indent) for line in lines)

    def append_to(self, section: str, lines: str) -> Edit:
        """Return the edit that adds these lines at the end of a section, indented as its other parts are."""
        span = self.sections[section]
        place = next_line(self.text, span.end)
        indent = indentation(self.text, span.children[0].start)
        return Edit(place, place, textwrap.indent(lines, indent))


def _replaced_stages(project: _GraphFile, shipped: _GraphFile) -> list[str]:
    """Return the package's stages that the project defines differently.

    Raise an error if such a stage runs none of the package's scripts. It is then probably the user's own
    stage, which only happens to have the same name, and must not be overwritten.
    """
    replaced = []
    for name, stage in shipped.stages.items():
        if name not in project.stages or project.stages[name] == stage:
            continue
        if not _runs_a_script(project.stages[name]):
            raise GuessWhatError(
                f"{project.path}: the package has a stage {name} too, and yours does not run its script. "
                "Rename your stage, or undo your change to its command. Then commit"
            )
        replaced.append(name)
    return replaced


def _added_stages(project: _GraphFile, shipped: _GraphFile) -> list[str]:
    """Return the project's stages that come from neither this release nor an earlier one."""
    added = []
    for name, stage in project.stages.items():
        is_retired = name in _RETIRED_STAGES and _runs_a_script(stage)
        if name not in shipped.stages and not is_retired:
            added.append(name)
    return added


def _runs_a_script(stage: Any) -> bool:
    """Return whether the stage runs a script of `stages/`, as every stage of the package does."""
    return "-m stages." in str(stage)


def _added_items(section: str, project: _GraphFile, shipped: _GraphFile) -> list[tuple[Span, Any]]:
    """Return the items of the list `plots` or `vars` whose names the package lacks, each with its span."""
    shipped_names = [_name_of(item) for item in shipped.content[section]]
    items = zip(project.sections[section].children, project.content[section] or [], strict=True)
    return [(span, item) for span, item in items if _name_of(item) not in shipped_names]


def _name_of(item: Any) -> Any:
    """Return what identifies an item: a file's name, or the keys of a mapping, such as a plot's title."""
    return list(item) if isinstance(item, dict) else item


def _added_sections(project: _GraphFile, shipped: _GraphFile) -> tuple[str, str]:
    """Return the text of the sections that only the project has: those above `stages`, and those below.

    Each stays on its side of the stages, because a YAML anchor must come before its aliases.
    """
    above = ""
    below = ""
    is_below_stages = False
    for key, section in project.root.pairs:
        if key.text == "stages":
            is_below_stages = True
        if key.text in shipped.sections:
            continue
        if is_below_stages:
            below += "\n" + project.lines(key.start, section.end)
        else:
            above += project.lines(key.start, section.end) + "\n"
    return above, below
