"""The store: every finished result under its key, and the folders of unfinished work.

results/KEY/    `output` (a file or a folder), origin.json and timing.json
work/KEY/       the checkpoints of a job that is running or was interrupted, and links to its inputs
locks/KEY       held by the process that works on that key
rejected/KEY    the digests of results that `guesswhat run --force` has thrown away
claims/NAME     the keys that a running command relies on, which cleaning must keep
"""

import logging
import os
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock

from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.formats import read_json, write_text, writing
from guesswhat.storage.hashing import ORIGIN, digest, file_hash, files_of
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.locks import file_lock, is_locked

log = logging.getLogger(__name__)

OUTPUT, TIMING = "output", "timing.json"
INPUTS, CHECKPOINTS, SUBMISSION = "inputs", "checkpoints", "slurm.json"  # in a folder of work
TUNING = "tuning"  # the one claim that outlasts its command


@dataclass(frozen=True)
class Store:
    folder: Path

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

    def origin(self, key: str) -> Origin | None:
        """Return the record of the result with this key, if there is one, without reading the result."""
        try:
            return Origin.load(self.result(key) / ORIGIN)
        except GuessWhatError:
            return None

    def find(self, key: str) -> Origin | None:
        """Return the record of the result with this key, if it is whole. A damaged result is dropped."""
        folder = self.result(key)
        if not folder.exists():
            return None
        with suppress(GuessWhatError):
            origin = Origin.load(folder / ORIGIN)
            read_json(folder / TIMING, "timing")
            if origin and origin.key == key and origin.output == digest(folder / OUTPUT):
                return origin
        log.warning("%s is damaged, so that result is made again", folder)
        self.discard(folder)
        return None

    def add(self, origin: Origin, output: Path, timing: Path, holds_origin: bool) -> None:
        """Link a result into the store. It appears whole or not at all, and one that is there stays."""
        name = uuid.uuid4().hex
        scratch = self.folder / "scratch" / name
        with self.lock(name):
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
                shutil.rmtree(scratch)
        (self.folder / "locks" / name).unlink(missing_ok=True)

    def discard(self, folder: Path) -> None:
        """Delete a folder of the store. It is renamed first, so that it is never half there."""
        scratch = self.folder / "scratch" / uuid.uuid4().hex
        scratch.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            folder.rename(scratch)
        shutil.rmtree(scratch, ignore_errors=True)

    def reject(self, origin: Origin) -> None:
        """Throw a result away, and remember it, so that no copy in the workspace or in DVC brings it back."""
        file = self.rejected / origin.key
        write_text(file, f"{file.read_text() if file.exists() else ''}{origin.output}\n")
        self.discard(self.result(origin.key))

    def is_rejected(self, origin: Origin) -> bool:
        file = self.rejected / origin.key
        return file.exists() and origin.output in file.read_text()

    @contextmanager
    def claiming(self, name: str | None = None) -> Iterator[Callable[[str], None]]:
        """Yield a function that protects a key from `clean`. A claim without a name ends with the block."""
        lock_name = uuid.uuid4().hex
        file = self.folder / "claims" / (name or lock_name)
        file.parent.mkdir(parents=True, exist_ok=True)
        cleaning = self.lock("cleaning")

        def claim(key: str) -> None:
            with cleaning, writing(file), file.open("a") as keys:
                keys.write(f"{key}\n")

        with self.lock(lock_name):
            try:
                yield claim
            finally:
                (self.folder / "claims" / lock_name).unlink(missing_ok=True)
        (self.folder / "locks" / lock_name).unlink(missing_ok=True)

    def replace_claim(self, name: str, keys: Collection[str]) -> None:
        write_text(self.folder / "claims" / name, "".join(f"{key}\n" for key in keys))

    def clean(self, keep: Collection[str]) -> tuple[int, int]:
        """Delete the results that are not in `keep`, not claimed, and no input of unfinished work.

        Return how many were deleted, and the bytes that this freed.
        """
        with self.lock("cleaning"):
            kept = set(keep)
            for claim in self.folder.glob("claims/*"):
                if claim.name == TUNING or self.is_locked(claim.name):
                    kept.update(claim.read_text().split())
                else:
                    claim.unlink(missing_ok=True)
            for work in self.folder.glob("work/*"):
                if self.is_locked(work.name) or any(
                    (work / each).exists() for each in (CHECKPOINTS, SUBMISSION)
                ):
                    links = [path for path in (work / INPUTS).rglob("*") if path.is_symlink()]
                    kept.update(link.readlink().parent.name for link in links)
            results = [folder for folder in self.folder.glob("results/*") if folder.name not in kept]
            leftovers = [
                folder for folder in self.folder.glob("scratch/*") if not self.is_locked(folder.name)
            ]
            freed = 0
            for folder in (*results, *leftovers):
                statuses = [file.stat() for file in files_of(folder)]
                freed += sum(status.st_size for status in statuses if status.st_nlink == 1)
                self.discard(folder)
        return len(results), freed


def mirror(source: Path, target: Path) -> None:
    """Make the target equal to the source, which is a file or a folder. Files that are equal are left alone.

    Each other file becomes a hard link, or a copy where the file system allows no link.
    """
    wanted = {target / file.relative_to(source): file for file in files_of(source)}
    for file in files_of(target):
        if file not in wanted:
            file.unlink(missing_ok=True)
    for file, original in wanted.items():
        if file.exists() and file_hash(file) == file_hash(original):
            continue
        scratch = file.with_name(f".{uuid.uuid4().hex}")
        try:
            with writing(file):
                file.parent.mkdir(parents=True, exist_ok=True)
                try:
                    os.link(original.resolve(), scratch)
                except OSError:
                    shutil.copyfile(original, scratch)
                scratch.replace(file)
        finally:
            scratch.unlink(missing_ok=True)
