"""Read params.yaml, dvc.yaml and dvc.lock exactly as DVC reads them, with errors that a user can act on.

DVC follows YAML 1.2, so we use ruamel.yaml. PyYAML follows YAML 1.1, and would read `1e-3` as a string.
An *anchor* (`&name`) names a value, and an *alias* (`*name`) repeats that value elsewhere in the file.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode, YAMLError

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.schema import subkey

_ENCODING = "utf-8-sig"  # UTF-8, with or without the byte-order mark that some editors write


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the file's content as nested dictionaries.

    Each alias becomes a separate copy of its value, so a caller can change one without changing the other.
    """
    try:
        content = _with_aliases_copied(parse_yaml(path.read_text(encoding=_ENCODING)))
    except OSError as error:
        raise GuessWhatError(f"{path}: {error.strerror}; run this in the project's folder") from error
    except UnicodeError as error:
        raise GuessWhatError(f"{path}: not UTF-8, which DVC needs; save it as that") from error
    except (YAMLError, ValueError) as error:  # a date such as 2027-13-01 raises a ValueError
        raise GuessWhatError(f"{path}: not valid YAML: {error}") from error
    except RecursionError as error:
        raise GuessWhatError(f"{path}: an alias stands inside the value that it refers to") from error
    if not isinstance(content, dict):
        raise GuessWhatError(f"{path}: must be a mapping of keys to values")
    return content


def parse_yaml(text: str) -> Any:
    return YAML(typ="safe", pure=True).load(text)


def has_content(text: str, content: Any) -> bool:
    """Return whether the text is valid YAML that holds exactly this content."""
    try:
        return bool(parse_yaml(text) == content)
    except YAMLError:
        return False


def value_of(content: Any, key: str) -> Any:
    """Return the value of a dotted key such as `rl.lr`, or None if the content lacks it."""
    for name in key.split("."):
        content = content.get(name) if isinstance(content, dict) else None
    return content


def likely_mistakes(path: Path) -> Iterator[str]:
    """Yield an error message for each likely typo that is still valid YAML."""
    # Unlike the loaded content, the tree of nodes still knows each value's line and spelling.
    root = YAML(typ="safe", pure=True).compose(path.read_text(encoding=_ENCODING))
    yield from _mistakes_in(root, key="")


def _mistakes_in(node: Node, key: str) -> Iterator[str]:
    """Yield a message for each key without a value, and each unquoted date, in this node and below it.

    `key` is the node's dotted key, such as `launch.options`.
    """
    if isinstance(node, SequenceNode):
        for index, item in enumerate(node.value):
            yield from _mistakes_in(item, f"{key}[{index}]")
    elif isinstance(node, MappingNode):
        for name, item in node.value:
            item_key = subkey(key, name.value)
            if _lacks_value(node, name, item):
                yield (
                    f"line {name.start_mark.line + 1}: {item_key} has no value. Write `key: value` with a "
                    "space after the colon, `key: true` for a flag, and quotes around text that has a comma"
                )
            yield from _mistakes_in(item, item_key)
    elif str(node.tag).endswith(":timestamp"):
        yield f"line {node.start_mark.line + 1}: {key}: DVC cannot read a date; put it in quotes"


def _lacks_value(mapping: MappingNode, name: Node, item: Node) -> bool:
    """Return whether a key was left without a value by mistake, as in `{qos:long}` or `{exclusive}`.

    YAML needs a space after the colon, so it reads `qos:long` as the name of a key whose value is null.
    A plain `key:` on a line of its own is no mistake, because `dvc exp run` writes null in that way.
    `name` and `item` are the nodes of the key and of its value.
    """
    is_left_out = item.value == "" and str(item.tag).endswith(":null")
    is_in_braces = bool(mapping.flow_style)
    has_value_in_name = bool(re.search("[:=]", str(name.value)))  # as in `qos:long` or `qos=long`
    return is_left_out and (is_in_braces or has_value_in_name)


def _with_aliases_copied(value: Any) -> Any:
    """Return a copy in which no mapping or list is shared.

    The parser gives an anchor and its aliases the same object, and `copy.deepcopy` would keep that sharing.
    """
    if isinstance(value, dict):
        return {key: _with_aliases_copied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_aliases_copied(item) for item in value]
    return value
