"""Find the characters that each value of a YAML file takes up, so that single values can be edited.

A YAML library that loads a file and dumps it again also changes its indentation, quotes and numbers. A caller
that knows where each value lies can replace a few characters, and leave all others as the user wrote them.
The callers are params_writer.py, which edits params.yaml, and cli/graph.py, which edits dvc.yaml.

The argument `text` is always the whole file, and a *place* is an index into that string.

In YAML's terms, a *scalar* is a single value such as a number, a *sequence* is a list, and a *collection* is
a sequence or a mapping. A collection is in *block style* if it is laid out by indentation, and in *flow
style* if it is in brackets. An *anchor* (`&name`) names a value, and an *alias* (`*name`) repeats that value.
"""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ruamel.yaml import YAML, events


@dataclass
class Span:
    """Where one value or key lies in the file: from `start` up to `end`.

    The span includes the value's anchor, but not a comment after the value.
    """

    kind: Literal["scalar", "alias", "mapping", "sequence"]
    start: int
    end: int
    anchor: str | None = None  # the name after the value's `&`, or after the `*` of an alias
    text: str = ""  # a scalar's own content without its quotes, such as a key's name; empty for other kinds
    is_block: bool = False  # whether it is a collection in block style
    # The items of a sequence. A mapping has its keys and values in turn: key, value, key, value, ...
    children: list["Span"] = field(default_factory=list)

    @property
    def pairs(self) -> list[tuple["Span", "Span"]]:
        """The keys of a mapping, each with its value."""
        keys = self.children[::2]
        values = self.children[1::2]
        return list(zip(keys, values, strict=True))


class Edit(NamedTuple):
    """An instruction to replace `text[start:end]`. If `start` equals `end`, it is an insertion."""

    start: int
    end: int
    replacement: str


def find_spans(text: str) -> Span:
    """Return the span of the file's top-level value. Its `children` lead to the spans of all other values.

    The parser reports the file as a stream of events: one for each scalar or alias, and one each for the
    start and the end of a collection. A stack of the collections that are still open turns that into a tree.
    """
    holder = Span("sequence", 0, len(text))  # not in the file; it gives the top-level value a parent
    open_collections = [holder]  # the innermost is last
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.CollectionEndEvent):
            closed = open_collections.pop()
            # In block style it ends with its last value, and in flow style with the closing bracket.
            closed.end = closed.children[-1].end if closed.is_block else event.end_mark.index
        elif isinstance(event, events.NodeEvent):  # a scalar, an alias, or the start of a collection
            parent = open_collections[-1]
            span = _span_of(event, parent, text)
            parent.children.append(span)
            if isinstance(event, events.CollectionStartEvent):
                open_collections.append(span)
    return holder.children[0]


def _span_of(event: events.NodeEvent, parent: Span, text: str) -> Span:
    """Return the span of the value that starts with this event.

    The `end` of a collection is provisional. `find_spans` corrects it when the collection closes.
    """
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
        # The value is left out, as in `key:`. The parser puts such an empty value at the start of the next
        # key, so move it back to just after its own key's colon.
        own_key = parent.children[-1]
        start = end = after_colon(text, own_key)
    # The parser counts the blank lines below a block scalar (`|` or `>`) as part of it. Leave them out.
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
