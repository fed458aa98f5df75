"""The record of what a result was made from, and the hashes of files and folders that it holds."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

from guesswhat.config import paths
from guesswhat.storage.formats import read_json, sha256, write_json

ORIGIN = "origin.json"


def files_of(path: Path) -> Iterator[Path]:
    """Leave out, as .dvcignore does, what Python, editors and file managers drop into a folder."""
    for file in sorted((path, *path.rglob("*"))):
        parts = file.relative_to(path).parts
        is_litter = any(part.startswith(".") or part.endswith("~") or part == "__pycache__" for part in parts)
        if not is_litter and file.is_file():
            yield file


def stamp_of(file: Path) -> tuple[int, ...]:
    """It changes with every write, even one that puts the old content back."""
    status = file.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(path: Path) -> str:
    """Hash a file, or all of a folder but the record of its origin."""
    own = [
        (file.relative_to(path).as_posix(), _sha256(file, stamp_of(file)))
        for file in files_of(path)
        if file.name != ORIGIN
    ]
    return hashlib.sha256(repr(own).encode()).hexdigest()[:16]


@cache
def _sha256(file: Path, _stamp: tuple[int, ...]) -> str:
    return sha256(file)  # hundreds of tasks share their inputs


def md5(content: bytes) -> str:
    """DVC's hash of a file."""
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


OF_REPORT = paths.REPORTS / ORIGIN
_NO_SCORE = "method", "report", "data.label"  # they choose and word what is shown


@dataclass(frozen=True)
class Origin:
    stage: str
    results_version: int
    settings: dict[str, Any]  # by key of params.yaml, as the file has them
    plugins: dict[str, str]  # the SHA-256 of each file
    inputs: dict[str, str]  # the digest of each file or folder
    outputs: dict[str, str] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        write_json(path, "origin", asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_json(path, "origin"))

    def differences(self, now: "Origin") -> list[str]:
        """Name all that is otherwise `now`."""
        found = [f"the stage ({self.stage})"] * (self.stage != now.stage)
        found += ["the version of its results"] * (self.results_version != now.results_version)
        for part in ("settings", "plugins", "inputs", "outputs"):
            found += differing(getattr(self, part), getattr(now, part))
        return found

    def other_settings(self, params: Mapping[str, Any]) -> list[str]:
        """Name the keys that can change a score, and have another value in this content of params.yaml."""
        keys = differing(self.settings, {key: value_of(params, key) for key in self.settings})
        return [key for key in keys if key not in _NO_SCORE and key.partition(".")[0] not in _NO_SCORE]


def value_of(params: Any, key: str) -> Any:
    for name in key.split("."):
        params = params.get(name) if isinstance(params, Mapping) else None
    return params


def differing(then: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    for key in {**then, **now}:
        if isinstance(then.get(key), Mapping) and isinstance(now.get(key), Mapping):
            yield from (f"{key}.{inner}" for inner in differing(then[key], now[key]))
        elif (key in then, then.get(key)) != (key in now, now.get(key)):
            yield key
