"""The two rules for the files in which the pipeline stores its results, and the functions that keep them.

1. A file has a header that names its kind and the version of its format, such as
   `{"format": "guesswhat.curve", "version": 2}`. A release refuses newer versions. Each kind's own loader
   reads all older ones, mostly by giving defaults to the fields that they lack.
2. Writing is atomic: a file appears whole or not at all, even if the process is killed or the disk fills up.
"""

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

# The format version that this release writes, for each kind of file.
VERSIONS = {
    "agent": 6,  # the card of an exported agent
    "backbone": 1,  # the image network's weights
    "checkpoint": 1,
    "crops": 1,  # the image features of the objects
    "curve": 2,  # a learning curve
    "detections": 1,
    "features": 1,  # the image features of the pictures
    "fingerprint": 2,  # the hashes that tell DVC whether a stage must run
    "games": 1,
    "hashes": 1,  # the cached hashes of the user's files
    "left_out": 1,  # why a row is missing from the report
    "manifest": 1,  # the hashes of the code as it was released
    "model": 5,
    "origin": 2,  # the settings, code and inputs that a result was made from
    "pace": 1,  # how far a running job has come
    "planner": 2,
    "score": 7,  # the scores of one run
    "scores": 8,  # those of all runs together
    "source": 3,  # where the raw data lies
    "submission": 1,  # a job that was handed to Slurm
    "summary": 2,  # counts of the prepared games
    "timing": 1,
    "vocabulary": 2,
}
# No space is left, the user's quota is used up, or the file has reached the limit on its size.
_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DiskFull(GuessWhatError):
    """Raised as `DiskFull(path, cause)` when there is no room to write a file."""

    # A job's error reaches the main process only as text, in which jobs/make.py looks for these words.
    MESSAGE = "the disk is full"

    def __str__(self) -> str:
        path, cause = self.args
        return f"{path}: {self.MESSAGE} ({cause}). Make room and run again; what was saved before is unharmed"


def version_fields(kind: str) -> dict[str, Any]:
    """Return the two fields of a header that name this kind of file and its present format version."""
    return {"format": f"guesswhat.{kind}", "version": VERSIONS[kind]}


def strip_version_fields(header: Any, kind: str, path: Path) -> dict[str, Any]:
    """Return a header without its format and version. Refuse another kind of file, or a newer version."""
    if not isinstance(header, dict) or header.get("format") != f"guesswhat.{kind}":
        raise GuessWhatError(f"{path}: not a guesswhat {kind} file")
    if header.get("version") not in range(1, VERSIONS[kind] + 1):
        raise GuessWhatError(
            f"{path}: {kind} format version {header.get('version')}, but this release reads up to "
            f"{VERSIONS[kind]}; upgrade guesswhat"
        )
    return {key: value for key, value in header.items() if key not in ("format", "version")}


@contextmanager
def reporting_full_disk(path: Path) -> Iterator[None]:
    """Raise `DiskFull`, which names this path, if the disk fills up within the block."""
    try:
        yield
    except OSError as error:
        if error.errno not in _DISK_FULL_ERRORS:
            raise
        raise DiskFull(path, os.strerror(error.errno)) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write to, and rename it to `path` if the block succeeds.

    A rename is atomic, so a reader sees the old file or the new one. The old file's permissions are kept.
    """
    scratch = path.with_name(path.name + ".tmp")
    try:
        with reporting_full_disk(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())  # otherwise a power cut could leave an empty file at `path`
            if path.exists():
                shutil.copymode(path, scratch)
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file with Unix line ends, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, kind: str, content: Mapping[str, Any], indent: int | None = 1) -> None:
    """Write the content as a JSON file, with the header of this kind of file."""
    write_text(path, json.dumps(version_fields(kind) | dict(content), indent=indent) + "\n")


def read_json(path: Path, kind: str) -> dict[str, Any]:
    """Return the content that `write_json` wrote. Raise an error that names the file if that fails."""
    try:
        return strip_version_fields(json.loads(path.read_bytes()), kind, path)
    except (OSError, ValueError) as error:
        raise GuessWhatError(f"{path}: cannot be read as a {kind} file ({error})") from error


def sha256(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
