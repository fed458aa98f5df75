"""Hashes of files and folders. Hundreds of tasks share their inputs, so each is read only once."""

import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from guesswhat.storage.formats import sha256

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
    return sha256(file)


def md5(content: bytes) -> str:
    """DVC's hash of a file."""
    return hashlib.md5(content, usedforsecurity=False).hexdigest()
