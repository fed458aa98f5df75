"""Read YAML as DVC does. In YAML 1.2, `1e-3` is a number; to PyYAML it is text."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from guesswhat.config.errors import GuessWhatError


def keeping_comments() -> YAML:
    """Return what reads and writes a file of the user's."""
    yaml = YAML()
    yaml.width = 1000
    yaml.representer.add_representer(
        type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def read_yaml(path: Path, yaml: YAML | None = None) -> dict[str, Any]:
    try:
        content = (yaml or YAML(typ="safe", pure=True)).load(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise GuessWhatError(f"{path}: {error.strerror}; run this in the project's folder") from error
    except UnicodeError as error:
        raise GuessWhatError(f"{path}: not UTF-8, which DVC needs; save it as that") from error
    except YAMLError as error:
        raise GuessWhatError(f"{path}: not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise GuessWhatError(f"{path}: must be a mapping of keys to values")
    return content
