"""A task at work, and where a long one keeps its work until DVC has recorded it."""

import hashlib
import json
import logging
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import Timeout

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.config.yamlfile import read_yaml
from guesswhat.jobs.origins import Snapshot, changed_meanwhile, with_outputs
from guesswhat.jobs.shipped import EDITED, is_edited
from guesswhat.jobs.tasks import Task
from guesswhat.storage.formats import replacing, write_text
from guesswhat.storage.locks import file_lock
from guesswhat.storage.origin import digest, files_of, md5, stamp_of
from guesswhat.storage.timing import Timing

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

FINISHED, PACE = "finished", "pace.json"


class Attempt:
    """One task, with the settings, inputs and code that it began with."""

    def __init__(self, task: Task) -> None:
        self.task, self.snapshot = task, Snapshot()
        self.params = self.snapshot.params
        self.snapshot.check_upstream(task)
        self.origin = self.snapshot.origin(task)
        deps = read_yaml(paths.GRAPH)["stages"][task.stage]["deps"]
        self.code = {dep: digest(Path(dep)) for dep in deps if dep.startswith(("guesswhat/", "stages/"))}
        self._stamps: list[tuple[int, ...]] | None = self._read_stamps()

    def _read_stamps(self) -> list[tuple[int, ...]]:
        read = (*self.code, *self.origin.plugins, *self.origin.inputs)
        return [
            stamp_of(file)
            for path in read
            if not Path(path).is_relative_to(paths.INPUTS)
            for file in files_of(Path(path))
        ]

    def check_loaded(self) -> None:
        """Call this once the code and the inputs are in memory. An edit that was undone may be among them."""
        if self._stamps and self._stamps != self._read_stamps():
            raise changed_meanwhile(self.task, "its code or inputs")
        self._stamps = None

    def check_unchanged(self) -> None:
        self.snapshot.check_unchanged(self.task, self.origin)
        if changed := [dep for dep, then in self.code.items() if digest(Path(dep)) != then]:
            raise changed_meanwhile(self.task, ", ".join(changed))

    def record(self, root: Path = Path()) -> None:
        """Write the origin of the outputs that lie under `root`."""
        self.check_unchanged()
        self.check_loaded()
        if (root / self.task.timing).exists() and is_edited(self.code):
            timing = Timing.load(root / self.task.timing)
            timing.versions["guesswhat"] = timing.versions.get("guesswhat", "") + EDITED
            timing.save(root / self.task.timing)
        with_outputs(self.origin, self.task, root).save(root / self.task.origin)


Work = Callable[["Job"], Iterator[None] | None]
"""A script's `work`. It may yield after each step, so that several can take turns in one process."""


class Job(Attempt):
    """DVC deletes a stage's outputs before it runs, so long work has a folder of its own.

    That is named by a hash of the settings, inputs and code, so it never serves any others.
    """

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        decisive = json.dumps([asdict(self.origin), self.code], sort_keys=True)
        self.folder = paths.PROGRESS / f"{task.slug}-{hashlib.sha256(decisive.encode()).hexdigest()[:16]}"
        self.root = self.folder / "outputs"  # each lies under the path that it will have in the project
        self.output, self.timing = self.root / task.outputs[0], self.root / task.timing
        self.alone = True  # false if its time includes the steps of other jobs
        self.needs_gpu = False  # true if it was given one

    @property
    def is_finished(self) -> bool:
        return (self.folder / FINISHED).exists()

    def device(self) -> "torch.device":
        return device_for(self.params, self.needs_gpu)

    def steps(self, work: Work) -> Iterator[None]:
        """Do the work, unless it has been done."""
        with self._held():
            if self.is_finished:
                return
            yield from work(self) or ()
            self.record(self.root)
            write_text(
                self.folder / FINISHED, f"{self.task.timing.as_posix()} {md5(self.timing.read_bytes())}"
            )
            shutil.rmtree(self.folder / "checkpoints", ignore_errors=True)

    @contextmanager
    def _held(self) -> Iterator[None]:
        """Keep other processes out of the folder. The lock ends with this one, however it ends."""
        lock = file_lock(self.folder / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("%s: another process is at work on it; waiting for that one", self.task.name)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def deliver(self) -> None:
        """Copy the outputs into the project. The origin goes first, so a part is never taken for all."""
        for file in (self.root / self.task.origin, *files_of(self.root)):
            with replacing(file.relative_to(self.root)) as scratch:
                shutil.copyfile(file, scratch)
        self.check_unchanged()


def sweep() -> None:
    """Delete the work that DVC has recorded. dvc.lock then holds the hash of that very work's timing."""
    if (marks := list(paths.PROGRESS.glob(f"*/{FINISHED}"))) and paths.LOCK.exists():
        lock = paths.LOCK.read_text(encoding="utf-8")
        recorded = set(map(" ".join, re.findall(r"path:\s+(\S+)\s+hash: md5\s+md5: '?(\w+)", lock)))
        for mark in marks:
            with suppress(OSError):  # another process is doing the same
                if mark.read_text() in recorded:
                    mark.parent.rename(mark.parent.with_suffix(".old"))  # never half there under its name
    for folder in paths.PROGRESS.glob("*.old"):
        shutil.rmtree(folder, ignore_errors=True)


def device_for(params: Params, needs_gpu: bool) -> "torch.device":
    """A job that was given a GPU never falls back to the CPU."""
    from guesswhat.runtime.device import pick_device  # torch takes seconds to import

    return pick_device("cuda" if needs_gpu and params.device == "auto" else params.device, params.is_large)
