"""Hashes of files, folders and JSON values."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from guesswhat.storage.formats import sha256

ORIGIN = "origin.json"

_hashes_by_stamp: dict[tuple[int, ...], str] = {}


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.endswith("~") or name == "__pycache__"


def files_of(path: Path) -> list[Path]:
    """Return the file itself, or all the files in a folder, sorted.

    Like .dvcignore, this leaves out what Python, editors and file managers drop into a folder.
    """
    if path.is_file():
        return [path]
    files = []
    for parent, folders, names in os.walk(path, followlinks=True):
        folders[:] = [name for name in folders if not _is_litter(name)]
        files += [Path(parent, name) for name in names if not _is_litter(name)]
    return sorted(filter(Path.is_file, files))


def stamp_of(file: Path) -> tuple[int, ...]:
    """Return a value that changes with every write to the file, even one that puts the old content back."""
    status = file.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_hash(file: Path) -> str:
    """Return the file's SHA-256. Hundreds of jobs share their inputs, so an unchanged file is read once."""
    stamp = stamp_of(file)
    if stamp not in _hashes_by_stamp:
        _hashes_by_stamp[stamp] = sha256(file)
    return _hashes_by_stamp[stamp]


def digest(path: Path) -> str:
    """Hash a file, or everything in a folder except the record of its origin."""
    files = [file for file in files_of(path) if file.name != ORIGIN]
    listing = [(file.relative_to(path).as_posix(), file_hash(file)) for file in files]
    return hashlib.sha256(repr(listing).encode()).hexdigest()[:16]


def value_hash(value: Any) -> str:
    """Hash a JSON value. The order of a mapping's keys makes no difference."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
