"""Read YAML as DVC does. In YAML 1.2, `1e-3` is a number; to PyYAML it is text."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode, YAMLError

from guesswhat.config.errors import GuessWhatError


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the file's content. An alias becomes a copy, so a change to one key never reaches another."""
    try:
        content = _with_aliases_copied(parse_yaml(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise GuessWhatError(f"{path}: {error.strerror}; run this in the project's folder") from error
    except UnicodeError as error:
        raise GuessWhatError(f"{path}: not UTF-8, which DVC needs; save it as that") from error
    except (YAMLError, ValueError) as error:  # a date such as 2027-13-01 gives the second
        raise GuessWhatError(f"{path}: not valid YAML: {error}") from error
    except RecursionError as error:
        raise GuessWhatError(f"{path}: an alias stands inside the value that it refers to") from error
    if not isinstance(content, dict):
        raise GuessWhatError(f"{path}: must be a mapping of keys to values")
    return content


def likely_slips(path: Path) -> Iterator[str]:
    """Yield a line for each place where valid YAML is unlikely to mean what its writer meant."""
    yield from _slips_in(YAML(typ="safe", pure=True).compose(path.read_text(encoding="utf-8-sig")), "")


def _slips_in(node: Node, key: str) -> Iterator[str]:
    if isinstance(node, SequenceNode):
        for index, item in enumerate(node.value):
            yield from _slips_in(item, f"{key}[{index}]")
    elif isinstance(node, MappingNode):
        for name, item in node.value:
            inner = f"{key}.{name.value}" if key else str(name.value)
            # `dvc exp run` writes null as nothing at all, but only outside braces.
            is_left_out = item.value == "" and str(item.tag).endswith(":null")
            if is_left_out and (node.flow_style or re.search("[:=]", str(name.value))):
                yield (
                    f"line {name.start_mark.line + 1}: {inner} has no value. Write `key: value` with a space "
                    "after the colon, `key: true` for a flag, and quotes around text that has a comma"
                )
            yield from _slips_in(item, inner)
    elif str(node.tag).endswith(":timestamp"):
        yield f"line {node.start_mark.line + 1}: {key}: DVC cannot read a date; put it in quotes"


def parse_yaml(text: str) -> Any:
    return YAML(typ="safe", pure=True).load(text)


def has_content(text: str, content: Any) -> bool:
    """Return whether the text is valid YAML that holds exactly this content."""
    try:
        return bool(parse_yaml(text) == content)
    except YAMLError:
        return False


def _with_aliases_copied(value: Any) -> Any:
    """Copy every mapping and list. `copy.deepcopy` would keep an object shared that occurs twice."""
    if isinstance(value, dict):
        return {key: _with_aliases_copied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_aliases_copied(item) for item in value]
    return value


def value_of(content: Any, key: str) -> Any:
    """Return the value of a dotted key such as `rl.lr`, or None if the content lacks it."""
    for name in key.split("."):
        content = content.get(name) if isinstance(content, dict) else None
    return content
