"""Find where each value of a YAML document stands in its text.

A YAML library that loads a file and dumps it again also changes its indentation, quotes and numbers. With the
places of the values, a caller can replace a few characters and leave all the others as the user wrote them.
The callers are the writer of params.yaml, and `guesswhat update`, which renews dvc.yaml.

A *place* is an index into the text. In YAML's terms, a *scalar* is one value, and a *sequence* is a list.
An *anchor* (`&name`) names a value, and an *alias* (`*name`) repeats that value.
"""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ruamel.yaml import YAML, events


@dataclass
class Span:
    """One value, which is `text[start:end]`. That includes its anchor, and no comment after it."""

    kind: Literal["scalar", "alias", "mapping", "sequence"]
    start: int
    end: int
    anchor: str | None = None  # the name that it defines; for an alias, the name that it refers to
    text: str = ""  # of a scalar, without quotes
    is_block: bool = False  # whether it is a mapping or a sequence in block style: in lines, not brackets
    children: list["Span"] = field(default_factory=list)  # in a mapping, each key is followed by its value

    @property
    def pairs(self) -> list[tuple["Span", "Span"]]:
        """The keys of a mapping, each with its value."""
        keys = self.children[::2]
        values = self.children[1::2]
        return list(zip(keys, values, strict=True))


class Edit(NamedTuple):
    """Replace `text[start:end]`. If the two are equal, the replacement is inserted there."""

    start: int
    end: int
    replacement: str


def find_spans(text: str) -> Span:
    """Return the span of the whole document, which holds those of its parts."""
    document = Span("sequence", 0, len(text))  # a stand-in parent for the top-level value
    unfinished = [document]  # the mappings and sequences that have begun, from the outermost
    for event in YAML(typ="safe", pure=True).parse(text):
        parent = unfinished[-1]
        if isinstance(event, events.CollectionEndEvent):
            # A block ends with its last value, and a collection in brackets ends with the bracket.
            parent.end = parent.children[-1].end if parent.is_block else event.end_mark.index
            unfinished.pop()
        elif isinstance(event, events.NodeEvent):
            span = _span_of(event, parent, text)
            parent.children.append(span)
            if isinstance(event, events.CollectionStartEvent):
                unfinished.append(span)
    return document.children[0]


def _span_of(event: events.NodeEvent, parent: Span, text: str) -> Span:
    """Return the span that this event of the parser begins. `find_spans` sets the end of a collection."""
    start = event.start_mark.index
    end = event.end_mark.index
    if isinstance(event, events.AliasEvent):
        return Span("alias", start, end, event.anchor)
    if isinstance(event, events.MappingStartEvent):
        return Span("mapping", start, end, event.anchor, is_block=not event.flow_style)
    if isinstance(event, events.SequenceStartEvent):
        return Span("sequence", start, end, event.anchor, is_block=not event.flow_style)
    assert isinstance(event, events.ScalarEvent)
    if start == end and parent.kind == "mapping" and parent.children:
        # The value is left out, as in `key:`. The parser places it at the next key, and not after its own.
        start = end = after_colon(text, parent.children[-1])
    # The parser counts the blank lines below a text of several lines as part of it.
    end = start + len(text[start:end].rstrip())
    return Span("scalar", start, end, event.anchor, event.value)


def after_colon(text: str, key: Span) -> int:
    """Return the place after the colon that follows this key."""
    colon = re.compile(r"\s*:").match(text, key.end)
    return colon.end() if colon else key.end


def line_start(text: str, place: int) -> int:
    """Return the start of the line that this place is in."""
    return text.rfind("\n", 0, place) + 1


def next_line(text: str, place: int) -> int:
    """Return the start of the line below this place. The text must end with a line break."""
    return text.index("\n", place) + 1


def indentation(text: str, place: int) -> str:
    """Return the spaces that begin the line of this place."""
    line = text[line_start(text, place) : place + 1]
    return line[: len(line) - len(line.lstrip(" "))]


def apply_edits(text: str, edits: list[Edit]) -> str:
    """Return the text with these edits, which must not overlap. Insertions at one place keep their order."""
    parts = []
    copied_to = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        parts += [text[copied_to : edit.start], edit.replacement]
        copied_to = edit.end
    return "".join(parts) + text[copied_to:]
