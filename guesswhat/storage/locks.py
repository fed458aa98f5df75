"""Locks between processes, which are released even if their holder is killed.

The system call `flock` gives such locks, but the file systems of clusters, such as Lustre, often lack it.
There a *lease* takes its place: a file whose modification time the holder keeps renewing. If the holder dies,
the renewals stop, and the lease expires.
"""

import fcntl
import tempfile
import time
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

LEASE = 30  # seconds after its last renewal at which a lease expires


@cache
def has_flock(folder: Path) -> bool:
    """Return whether `flock` works in this folder. The folder is created if it is missing."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def file_lock(path: Path) -> BaseFileLock:
    """Return a lock on this path, which is not acquired yet. Use it in a `with` statement."""
    if has_flock(path.absolute().parent):
        return FileLock(path)
    return SoftFileLease(_lease_file(path), lease_duration=LEASE)


def is_locked(path: Path) -> bool:
    """Return whether any process holds the lock on this path now."""
    if not has_flock(path.absolute().parent):
        lease = _lease_file(path)
        return lease.exists() and time.time() - lease.stat().st_mtime < LEASE
    # The only way to test a `flock` is to try to take it.
    try:
        with FileLock(path).acquire(blocking=False):
            return False
    except Timeout:
        return True


def _lease_file(path: Path) -> Path:
    """Return the file for a lease on `path`, which must not be `path` itself.

    `FileLock` leaves its file behind after a release, and `SoftFileLease` would take that leftover for a
    lease that never expires.
    """
    return Path(f"{path}.lease")
