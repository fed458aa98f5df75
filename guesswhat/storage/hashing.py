"""Hashes of files, folders and JSON values.

A result is stored under its *key*, a hash of all that it was made from (see keys/), and keys are built from
these hashes. The hash of a result's own files is called its *digest*. Stored results record their keys and
digests, so a change to how any hash here is computed would make every finished project train again.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from guesswhat.storage.formats import sha256

ORIGIN = "origin.json"  # the record of what a result was made from, which may lie among the result's files
_DIGEST_LENGTH = 16
_VALUE_HASH_LENGTH = 20

_cached_file_hashes: dict[tuple[int, ...], str] = {}  # by `file_state(file)`


def digest(path: Path) -> str:
    """Hash a file, or the names and contents of all the files in a folder.

    origin.json is left out, because it records the digest of the folder that it lies in.
    """
    listing = []
    for file in files_of(path):
        if file.name != ORIGIN:
            listing.append((file.relative_to(path).as_posix(), file_hash(file)))
    return hashlib.sha256(repr(listing).encode()).hexdigest()[:_DIGEST_LENGTH]


def value_hash(value: Any) -> str:
    """Hash a JSON value. The order of a mapping's keys makes no difference."""
    text = json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:_VALUE_HASH_LENGTH]


def file_hash(file: Path) -> str:
    """Return the file's SHA-256. Hundreds of jobs share their inputs, so an unchanged file is read once."""
    state = file_state(file)
    if state not in _cached_file_hashes:
        _cached_file_hashes[state] = sha256(file)
    return _cached_file_hashes[state]


def file_state(file: Path) -> tuple[int, ...]:
    """Return a value that changes with every write to the file, even one that puts the old content back."""
    status = file.stat()
    # The device and the inode identify the file. A program can set mtime back after a write, but not ctime.
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def files_of(path: Path) -> list[Path]:
    """Return the file itself, or all the files under a folder, sorted. A missing path has no files.

    Like .dvcignore, this leaves out what Python, editors and file managers drop into a folder.
    """
    if path.is_file():
        return [path]
    files = []
    for parent, folders, names in os.walk(path, followlinks=True):
        folders[:] = [name for name in folders if not _is_ignored(name)]  # os.walk enters only these
        files += [Path(parent, name) for name in names if not _is_ignored(name)]
    return sorted(file for file in files if file.is_file())  # this drops broken links


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name.endswith("~") or name == "__pycache__"
