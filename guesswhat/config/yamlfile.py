"""Read YAML as DVC does. In YAML 1.2, `1e-3` is a number; to PyYAML it is text."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from guesswhat.config.errors import GuessWhatError


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the file's content. An alias becomes a copy, so a change to one key never reaches another."""
    try:
        content = _with_aliases_copied(parse_yaml(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise GuessWhatError(f"{path}: {error.strerror}; run this in the project's folder") from error
    except UnicodeError as error:
        raise GuessWhatError(f"{path}: not UTF-8, which DVC needs; save it as that") from error
    except YAMLError as error:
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
