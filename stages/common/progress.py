"""Where a task keeps its work until DVC has recorded it. DVC deletes a stage's outputs before it runs."""

import hashlib
import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.formats import replacing, write_text
from stages.common.tasks import Task, fingerprint

log = logging.getLogger("guesswhat")

FINISHED, PACE = "finished", "pace.json"


class Progress:
    """A folder that is named after the task's fingerprint, so it never serves other settings or code."""

    def __init__(self, task: Task) -> None:
        self.task, self.fingerprint = task, fingerprint(task)
        self.folder = paths.PROGRESS / f"{task.name.replace('@', '-')}-{self.fingerprint}"
        self.checkpoints = self.folder / "checkpoints"
        self.outputs = self.folder / "outputs"  # each lies under the path that it will have in the project
        self.timing = self.outputs / paths.timing(task.name.replace("@", "-"))

    @property
    def is_finished(self) -> bool:
        return (self.folder / FINISHED).exists()

    @contextmanager
    def held(self) -> Iterator[Self]:
        """Keep other processes out of the folder. The lock ends with this one, however it ends."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("%s: another process is at work on it; waiting for that one", self.task.name)
            lock.acquire()
        try:
            if self.is_finished:
                log.info("Adopted %s", self.folder)
            yield self
        finally:
            lock.release()

    def check_unchanged(self) -> None:
        if fingerprint(self.task) != self.fingerprint:
            raise GuessWhatError(
                f"{self.task.name}: its settings, inputs or code changed meanwhile; run it again"
            )

    def finish(self) -> None:
        """Call this once the outputs and the timing are written."""
        self.check_unchanged()
        timing = hashlib.md5(self.timing.read_bytes(), usedforsecurity=False).hexdigest()
        write_text(self.folder / FINISHED, f"{self.timing.relative_to(self.outputs).as_posix()} {timing}")
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    def deliver(self, within: Path = Path()) -> None:
        """Copy the finished outputs into the project."""
        for file in filter(Path.is_file, (self.outputs / within).rglob("*")):
            with replacing(file.relative_to(self.outputs)) as scratch:
                shutil.copyfile(file, scratch)


def discard(folder: Path) -> None:
    with suppress(OSError):  # another process is doing the same
        folder.rename(folder.with_suffix(".old"))  # never half there under its name
    shutil.rmtree(folder.with_suffix(".old"), ignore_errors=True)


def sweep() -> None:
    """Delete the work that DVC has recorded. dvc.lock then holds the hash of that very work's timing."""
    for folder in paths.PROGRESS.glob("*.old"):
        shutil.rmtree(folder, ignore_errors=True)
    if (marks := list(paths.PROGRESS.glob(f"*/{FINISHED}"))) and paths.LOCK.exists():
        lock = paths.LOCK.read_text(encoding="utf-8")
        recorded = set(map(" ".join, re.findall(r"path:\s+(\S+)\s+hash: md5\s+md5: '?(\w+)", lock)))
        for mark in marks:
            with suppress(FileNotFoundError):
                if mark.read_text() in recorded:
                    discard(mark.parent)
