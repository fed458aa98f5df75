"""The one writer of params.yaml, which `guesswhat preset`, `tune` and `update` share.

It edits only the characters of the values that change, so the comments, the layout and all other values stay
as they are. The *content* is what the file means, as nested dictionaries. A *span*, from yamlspans.py, is
the range of characters that one value takes up. A mapping or a list is in *block style* if it is laid out by
indentation, and in *flow style* if it is in brackets.

YAML can repeat a value: an *anchor* (`&name`) names it, an *alias* (`*name`) repeats it, and a *merge*
(`<<: *name`) brings its keys into another mapping. If a value with an anchor changes, its aliases and merges
must keep the old value, so that value is written out in their place.
"""

import io
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.schema import subkey
from guesswhat.config.yamlfile import has_content, read_yaml
from guesswhat.config.yamlspans import (
    Edit,
    Span,
    after_colon,
    apply_edits,
    find_spans,
    indentation,
    line_start,
    next_line,
)
from guesswhat.storage.formats import write_text

_NOT_SET = object()  # stands for the value of a key that is not there
_MERGE = "<<"  # the key by which a mapping inherits the keys of others


def write_params(path: Path, content: dict[str, Any]) -> list[str]:
    """Give the file this content, and return a line with the old and the new value of each change."""
    old_content = read_yaml(path)
    changes = list(_changes(old_content, content))
    if not changes:
        return []
    text = _Editor(path.read_bytes().decode("utf-8")).edit(old_content, content)
    if not has_content(text, content):  # parse the result, in case an unusual layout has misled the editor
        heading = f"{path}: cannot be rewritten as it is laid out, so make these changes by hand:"
        raise GuessWhatError("\n".join([heading, *changes]))
    write_text(path.resolve(), text)  # `resolve`, so that a symbolic link is followed and not replaced
    return changes


def _changes(old: Any, new: Any, key: str = "") -> Iterator[str]:
    """Yield a line such as `rl.lr: 0.1 -> 0.2` for each value that differs. Mappings are compared by key."""
    if old == new:
        return
    # A section that appears or disappears counts as empty on the other side, so that its keys are listed.
    old_items = {} if old in (None, _NOT_SET) else old
    new_items = {} if new in (None, _NOT_SET) else new
    if isinstance(old_items, dict) and isinstance(new_items, dict) and (old_items or new_items):
        for name in old_items | new_items:
            yield from _changes(
                old_items.get(name, _NOT_SET), new_items.get(name, _NOT_SET), subkey(key, name)
            )
    else:
        yield f"{key}: {_shown(old)} -> {_shown(new)}"


def _shown(value: Any) -> str:
    return "(not set)" if value is _NOT_SET else json.dumps(value, default=str, ensure_ascii=False)


class _Editor:
    """Walks through a document from the top, and collects the edits that give it a new content."""

    def __init__(self, text: str) -> None:
        self.line_break = "\r\n" if "\r\n" in text else "\n"
        self.text = text + self.line_break  # so that the last line, too, ends with one
        self.edits: list[Edit] = []
        # The new value of each anchor that the walk has passed. An anchor that was deleted is not listed.
        self.anchors: dict[str | None, Any] = {}

    def edit(self, old: dict[str, Any], new: dict[str, Any]) -> str:
        """Return the text, whose content is `old`, with the edits that make its content `new`."""
        self._visit(find_spans(self.text), old, new)
        return apply_edits(self.text, self.edits).removesuffix(self.line_break)

    def _visit(self, span: Span, old: Any, new: Any, block_key: Span | None = None) -> None:
        """Collect the edits that change the span's value from `old` to `new`.

        `block_key` is the span of the value's key if that key is in a block-style mapping, and otherwise
        None. Only with such a key can the new value be written on lines of its own.
        """
        if span.kind == "alias":
            # The alias can stay only if its anchor now has the very value that is wanted here.
            if self.anchors.get(span.anchor, _NOT_SET) != new:
                self._replace(span, new, block_key)
            return
        if span.anchor:
            self.anchors[span.anchor] = new
        # A mapping or a list is edited item by item. Any other change replaces the whole value.
        if span.kind == "mapping" and span.children and isinstance(new, dict) and new:
            self._visit_mapping(span, old, new, block_key)
        elif span.kind == "sequence" and isinstance(new, list) and new:
            self._visit_sequence(span, old, new, block_key)
        elif old != new:
            self._replace(span, new, block_key)

    def _visit_sequence(self, sequence: Span, old: list[Any], new: list[Any], block_key: Span | None) -> None:
        """Edit the items of a list one by one, and delete or add lines at its end."""
        if not sequence.is_block and len(new) != len(old):
            self._replace(sequence, new, block_key)
            return
        for item, old_value, new_value in zip(sequence.children, old, new, strict=False):
            self._visit(item, old_value, new_value)
        for item in sequence.children[len(new) :]:
            self._delete_lines(item.start, item.end)
        place = next_line(self.text, sequence.end)
        for value in new[len(old) :]:
            indent = indentation(self.text, sequence.children[-1].start)
            self.edits.append(Edit(place, place, f"{indent}- {_inline(value)}{self.line_break}"))

    def _delete_lines(self, start: int, end: int) -> None:
        self.edits.append(Edit(line_start(self.text, start), next_line(self.text, end), ""))

    def _visit_mapping(
        self, mapping: Span, old: dict[str, Any], new: dict[str, Any], block_key: Span | None
    ) -> None:
        """Delete, edit and add the keys of a mapping. A flow-style mapping that loses a key is rewritten."""
        keeps_all_keys = all(self._is_kept(key, value, new) for key, value in mapping.pairs)
        if not mapping.is_block and not keeps_all_keys:
            self._replace(mapping, new, block_key)
            return
        inherited: dict[str, Any] = {}  # what a merge brings in, and so need not be written out
        for key, value in mapping.pairs:
            if not self._is_kept(key, value, new):
                self._delete_lines(key.start, value.end)
            elif key.text == _MERGE:
                inherited = self._inherited(value) or {}
            else:
                self._visit(value, old[key.text], new[key.text], key if mapping.is_block else None)
        written = {key.text for key, _ in mapping.pairs}
        for name, item in new.items():
            if name not in written and inherited.get(name, _NOT_SET) != item:
                self._add(mapping, name, item)

    def _is_kept(self, key: Span, value: Span, new: dict[str, Any]) -> bool:
        """Return whether this key stays in its mapping, whose new content is `new`.

        A merge is deleted if its anchor is gone, or if it would bring in a key that `new` lacks.
        """
        if key.text != _MERGE:
            return key.text in new
        inherited = self._inherited(value)
        return inherited is not None and set(inherited).issubset(new)

    def _inherited(self, merge: Span) -> dict[str, Any] | None:
        """Return what `<<: *name` brings in after the edits, or None if it refers to no mapping any more."""
        inherited: dict[str, Any] = {}
        sources = merge.children if merge.kind == "sequence" else [merge]  # `<<: [*a, *b]` has several
        for source in sources:
            values = self.anchors.get(source.anchor)
            if not isinstance(values, dict):
                return None
            inherited = values | inherited  # the first source that has a key decides its value
        return inherited

    def _add(self, mapping: Span, name: str, value: Any) -> None:
        """Add a key and its value at the end of the mapping."""
        last_key, last_value = mapping.pairs[-1]
        if mapping.is_block:
            place = next_line(self.text, last_value.end)
            lines = self._lines({name: value}, indentation(self.text, last_key.start))
            self.edits.append(Edit(place, place, lines))
        else:
            self.edits.append(Edit(last_value.end, last_value.end, f", {_inline(name)}: {_inline(value)}"))

    def _replace(self, span: Span, new: Any, block_key: Span | None) -> None:
        """Write the new value in the place of the whole span. Its anchor and its key's comment stay."""
        anchor = f" &{span.anchor}" if span.anchor and span.kind != "alias" else ""
        takes_several_lines = span.is_block or _is_table(new)  # before the edit, or after it
        if block_key is not None and takes_several_lines:
            self._replace_below_key(block_key, span, new, anchor)
            return
        value = f"{anchor} {_inline(new)}"  # begins with a space
        # That space is needed only where the old value was left out, as in `key:`.
        is_left_out = span.start == span.end
        self.edits.append(Edit(span.start, span.end, value if is_left_out else value.lstrip()))

    def _replace_below_key(self, key: Span, span: Span, new: Any, anchor: str) -> None:
        """Replace a value where the old one or the new one has lines of its own, below its key.

        One edit changes what stands beside the key, and another the lines below. The comment lies between
        the two, and so it stays:

            tuned: null  # a comment      becomes      tuned:  # a comment
                                                         single: {trials: 12}
        """
        # `start` and `end` enclose the part of the old value that is on the key's line.
        start = after_colon(self.text, key)
        if not span.is_block:
            end = span.end  # the whole value
        elif anchor:
            end = span.start + len(anchor.lstrip())  # only the anchor
        else:
            end = start  # nothing
        if _is_table(new):
            beside_key = anchor
            below_key = self._lines(new, indentation(self.text, key.start) + "  ")
        else:
            beside_key = f"{anchor} {_inline(new)}"
            below_key = ""
        self.edits.append(Edit(start, end, beside_key))
        self.edits.append(Edit(next_line(self.text, end), next_line(self.text, span.end), below_key))

    def _lines(self, mapping: dict[str, Any], indent: str) -> str:
        """Return the mapping as block-style YAML. A mapping of mappings is indented below its key."""
        lines = []
        for name, value in mapping.items():
            if _is_table(value):
                lines += [f"{indent}{_inline(name)}:{self.line_break}", self._lines(value, indent + "  ")]
            else:
                lines.append(f"{indent}{_inline(name)}: {_inline(value)}{self.line_break}")
        return "".join(lines)


def _is_table(value: Any) -> bool:
    """Return whether the value is a mapping of mappings, which is too long to be read on one line."""
    return isinstance(value, dict) and bool(value) and all(isinstance(row, dict) for row in value.values())


def _inline(value: Any) -> str:
    """Return the value as YAML on one line."""
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = True
    yaml.width = sys.maxsize  # never wrap the line
    yaml.representer.sort_base_mapping_type_on_output = False  # keep the order of the keys
    yaml.representer.ignore_aliases = lambda _: True  # write a repeated value out, instead of as an alias
    text = io.StringIO()
    # A scalar that is dumped alone gets YAML's end marker `...`. So dump it under a key, and cut the key off.
    yaml.dump({"value": value}, text)
    return text.getvalue().removeprefix("{value: ").removesuffix("}\n")
