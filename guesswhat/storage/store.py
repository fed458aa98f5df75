"""The store, data/store, which keeps every finished result under its key, and the folders of unfinished work.

A *job* is one piece of work, such as one RL run. Its *origin* is the record of all that its result is made
from, and its *key* is the hash of that record (see keys/). A job whose key is in the store does not run.
A *digest* is the hash of a result's own files. Many processes use the store at once, and any of them may be
killed, so a result enters and leaves the store by one atomic rename.

    results/KEY/    `output` (a file or a folder), origin.json and timing.json
    work/KEY/       the checkpoints of a job that is running or was interrupted, and links to its inputs
    rejected/KEY    the digests of results that `guesswhat run --force` has thrown away
    claims/NAME     a *claim*: the keys that a running command relies on, which `guesswhat clean` must keep
    scratch/NAME    a result that is being added or deleted
    locks/NAME      locked while a process uses the work folder, the claim or the scratch folder of that name
"""

import logging
import os
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock

from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.formats import read_json, reporting_full_disk, write_text
from guesswhat.storage.hashing import ORIGIN, digest, file_hash, files_of
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.locks import file_lock, is_locked

log = logging.getLogger(__name__)

# The names in results/KEY.
OUTPUT = "output"
TIMING = "timing.json"
# The names in work/KEY.
INPUTS = "inputs"
CHECKPOINTS = "checkpoints"
SUBMISSION = "slurm.json"  # present while the job waits or runs in Slurm

# The name of the claim that protects the trials of `guesswhat tune`. No other claim outlasts its command.
TUNING = "tuning"
# The name of the lock that `clean` holds, so that no key is claimed while it decides what to delete.
_CLEANING = "cleaning"


class CleaningResult(NamedTuple):
    """What `Store.clean` has done."""

    deleted_results: int
    freed_bytes: int


@dataclass(frozen=True)
class Store:
    """The store in one folder. It keeps nothing in memory, so any process can make its own instance."""

    folder: Path

    # Paths and locks

    def result(self, key: str) -> Path:
        return self.folder / "results" / key

    def work(self, key: str) -> Path:
        return self.folder / "work" / key

    @property
    def rejected(self) -> Path:
        return self.folder / "rejected"

    def lock(self, name: str) -> BaseFileLock:
        return file_lock(self.folder / "locks" / name)

    def is_locked(self, name: str) -> bool:
        return is_locked(self.folder / "locks" / name)

    @contextmanager
    def _new_locked_name(self) -> Iterator[str]:
        """Yield a new unique name, and hold its lock, which tells `clean` that the name is in use."""
        name = uuid.uuid4().hex
        with self.lock(name):
            yield name
        (self.folder / "locks" / name).unlink(missing_ok=True)

    # Finding, adding and removing results

    def origin(self, key: str) -> Origin | None:
        """Return the origin of the result with this key, if there is one, without verifying the result."""
        try:
            return Origin.load(self.result(key) / ORIGIN)
        except GuessWhatError:
            return None

    def find(self, key: str) -> Origin | None:
        """Verify the result with this key, and return its origin. Return None if it is missing or damaged.

        A damaged result is deleted, so that its job runs again.
        """
        folder = self.result(key)
        if not folder.exists():
            return None
        with suppress(GuessWhatError):
            origin = Origin.load(folder / ORIGIN)
            read_json(folder / TIMING, "timing")  # only to see that it can be read
            # `origin.output` is the digest that the result had when it was stored.
            if origin and origin.key == key and origin.output == digest(folder / OUTPUT):
                return origin
        log.warning("%s is damaged, so that result is made again", folder)
        self.discard(folder)
        return None

    def add(self, origin: Origin, output: Path, timing: Path, holds_origin: bool) -> None:
        """Hard-link a job's output and timing into the store, unless it has a result with that key already.

        If `holds_origin` is true, the origin is also saved inside the output, which must be a folder.
        """
        with self._new_locked_name() as name:
            scratch = self.folder / "scratch" / name
            mirror(output, scratch / OUTPUT)
            mirror(timing, scratch / TIMING)
            origin.save(scratch / ORIGIN)
            if holds_origin:
                origin.save(scratch / OUTPUT / ORIGIN)
            target = self.result(origin.key)
            target.parent.mkdir(exist_ok=True)
            try:
                scratch.rename(target)
            except OSError:
                if not target.exists():
                    raise
                shutil.rmtree(scratch)  # another process was first, and its result stays

    def discard(self, folder: Path) -> None:
        """Delete a folder of the store. It is renamed first, so that nobody finds it half deleted."""
        scratch = self.folder / "scratch" / uuid.uuid4().hex
        scratch.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            folder.rename(scratch)
        shutil.rmtree(scratch, ignore_errors=True)

    def reject(self, origin: Origin) -> None:
        """Delete a result, and note its digest so that it stays deleted.

        Copies of the result remain under data/ and in DVC's cache. Without the note, `adopt` in
        keys/workspace.py would put such a copy back into the store.
        """
        file = self.rejected / origin.key
        earlier_digests = file.read_text() if file.exists() else ""
        write_text(file, f"{earlier_digests}{origin.output}\n")
        self.discard(self.result(origin.key))

    def is_rejected(self, origin: Origin) -> bool:
        """Return whether `reject` has thrown away a result with this key and this digest."""
        file = self.rejected / origin.key
        return file.exists() and origin.output in file.read_text()

    # Claims and cleaning

    @contextmanager
    def claiming(self, name: str | None = None) -> Iterator[Callable[[str], None]]:
        """Yield a function that takes a key, and protects that key's result from `clean`.

        Without a `name`, the claim is temporary, and the protection ends with the block. The claim with the
        name TUNING stays on disk afterwards.
        """
        claims = self.folder / "claims"
        claims.mkdir(parents=True, exist_ok=True)
        cleaning_lock = self.lock(_CLEANING)
        with self._new_locked_name() as temporary_name:
            file = claims / (name or temporary_name)

            def claim(key: str) -> None:
                with cleaning_lock, reporting_full_disk(file), file.open("a") as claimed_keys:
                    claimed_keys.write(f"{key}\n")

            try:
                yield claim
            finally:
                # A named claim was written to another file, so this leaves it in place.
                (claims / temporary_name).unlink(missing_ok=True)

    def replace_claim(self, name: str, keys: Collection[str]) -> None:
        """Make the named claim protect exactly these keys."""
        write_text(self.folder / "claims" / name, "".join(f"{key}\n" for key in keys))

    def clean(self, keep: Collection[str]) -> CleaningResult:
        """Delete each result that is not in `keep`, is not claimed, and is no input of unfinished work."""
        with self.lock(_CLEANING):
            self._drop_abandoned_claims()
            kept = set(keep) | self._claimed_keys() | self._inputs_of_unfinished_work()
            unused = [folder for folder in self.folder.glob("results/*") if folder.name not in kept]
            # A scratch folder whose lock is free was left behind by a process that was killed.
            abandoned = [
                folder for folder in self.folder.glob("scratch/*") if not self.is_locked(folder.name)
            ]
            freed_bytes = 0
            for folder in unused + abandoned:
                freed_bytes += _unshared_bytes(folder)
                self.discard(folder)
        return CleaningResult(len(unused), freed_bytes)

    def _drop_abandoned_claims(self) -> None:
        """Delete the claims of commands that were killed, which no longer hold their locks."""
        for claim in self.folder.glob("claims/*"):
            if claim.name != TUNING and not self.is_locked(claim.name):
                claim.unlink(missing_ok=True)

    def _claimed_keys(self) -> set[str]:
        keys: set[str] = set()
        for claim in self.folder.glob("claims/*"):
            with suppress(FileNotFoundError):  # its command may have ended just now
                keys.update(claim.read_text().split())
        return keys

    def _inputs_of_unfinished_work(self) -> set[str]:
        """Return the keys of the results that are read by running, interrupted or submitted jobs."""
        keys = set()
        for work in self.folder.glob("work/*"):
            is_running = self.is_locked(work.name)
            if is_running or (work / CHECKPOINTS).exists() or (work / SUBMISSION).exists():
                for path in (work / INPUTS).rglob("*"):
                    if path.is_symlink():  # it points to results/KEY/output
                        keys.add(path.readlink().parent.name)
        return keys


def mirror(source: Path, target: Path) -> None:
    """Make the target equal to the source, which is a file or a folder.

    New and changed files become hard links to the source's files, so they take no extra space. Files that are
    equal already are left alone, and files that the source lacks are deleted.
    """
    # For each file that the target should have, the source's file.
    originals = {target / file.relative_to(source): file for file in files_of(source)}
    for file in files_of(target):
        if file not in originals:
            file.unlink(missing_ok=True)
    for file, original in originals.items():
        if not file.exists() or file_hash(file) != file_hash(original):
            _link_or_copy(original, file)


def _link_or_copy(original: Path, target: Path) -> None:
    """Replace the target by a hard link to the original, or by a copy if the file system allows no link."""
    scratch = target.with_name(f".{uuid.uuid4().hex}")
    try:
        with reporting_full_disk(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(original.resolve(), scratch)
            except OSError:
                shutil.copyfile(original, scratch)
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def _unshared_bytes(folder: Path) -> int:
    """Return the space that deleting a folder frees. A file with another hard link frees none."""
    statuses = [file.stat() for file in files_of(folder)]
    return sum(status.st_size for status in statuses if status.st_nlink == 1)
