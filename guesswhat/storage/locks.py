"""Locks that end with their process, also on a file system without `flock`, as Lustre often is."""

import fcntl
import tempfile
import time
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

LEASE = 30  # seconds after which such a lock is free, once its process has stopped renewing it


@cache
def has_flock(folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def file_lock(path: Path) -> BaseFileLock:
    if has_flock(path.absolute().parent):
        return FileLock(path)
    # Under another name, since the file that FileLock leaves behind would count as a lease that never ends.
    return SoftFileLease(f"{path}.lease", lease_duration=LEASE)


def is_locked(path: Path) -> bool:
    """Return whether a process holds this lock now. A lease that has not been renewed in time is over."""
    if not has_flock(path.absolute().parent):
        lease = Path(f"{path}.lease")
        return lease.exists() and time.time() - lease.stat().st_mtime < LEASE
    try:
        with FileLock(path).acquire(blocking=False):
            return False
    except Timeout:
        return True
