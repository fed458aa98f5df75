"""Every stored file names its format and version, and appears whole or not at all."""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from guesswhat.config.errors import GuessWhatError

VERSIONS = {
    "agent": 5,
    "backbone": 1,
    "checkpoint": 1,
    "crops": 1,
    "curve": 2,
    "detections": 1,
    "features": 1,
    "fingerprint": 2,
    "games": 1,
    "hashes": 1,
    "left_out": 1,
    "manifest": 1,
    "model": 5,
    "origin": 2,
    "pace": 1,
    "planner": 1,
    "score": 6,
    "scores": 7,
    "source": 3,
    "submission": 1,
    "summary": 2,
    "timing": 1,
    "vocabulary": 2,
}


class DiskFull(GuessWhatError):
    WORDS = "the disk is full"

    def __str__(self) -> str:
        path, cause = self.args
        return f"{path}: {self.WORDS} ({cause}). Make room and run again; what was saved before is unharmed"


def stamp(kind: str) -> dict[str, Any]:
    """Return the header of a file of this kind."""
    return {"format": f"guesswhat.{kind}", "version": VERSIONS[kind]}


def unstamp(header: Any, kind: str, path: Path) -> dict[str, Any]:
    """Return what a header holds beside its stamp. Refuse another kind of file, or a newer version."""
    if not isinstance(header, dict) or header.get("format") != f"guesswhat.{kind}":
        raise GuessWhatError(f"{path}: not a guesswhat {kind} file")
    if header.get("version") not in range(1, VERSIONS[kind] + 1):
        raise GuessWhatError(
            f"{path}: {kind} format version {header.get('version')}, but this release reads up to "
            f"{VERSIONS[kind]}; upgrade guesswhat"
        )
    return {key: value for key, value in header.items() if key not in ("format", "version")}


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the file if the disk fills up while it is being written."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise DiskFull(path, os.strerror(error.errno)) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place and the mode of `path` once the block has succeeded."""
    scratch = path.with_name(path.name + ".tmp")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())  # or a power cut could leave the name on an empty file
            if path.exists():
                shutil.copymode(path, scratch)
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, kind: str, content: Mapping[str, Any], indent: int | None = 1) -> None:
    write_text(path, json.dumps(stamp(kind) | dict(content), indent=indent) + "\n")


def read_json(path: Path, kind: str) -> dict[str, Any]:
    try:
        return unstamp(json.loads(path.read_bytes()), kind, path)
    except (OSError, ValueError) as error:
        raise GuessWhatError(f"{path}: cannot be read as a {kind} file ({error})") from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
