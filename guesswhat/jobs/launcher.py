"""The loop of `guesswhat run`: let DVC go as far as it can, do the jobs that it asks for, and repeat."""

import logging
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.jobs import dvc, status
from guesswhat.jobs.bars import Bars, is_terminal
from guesswhat.jobs.entries import Entries, Entry, save_entries, take_notes
from guesswhat.jobs.progress import sweep
from guesswhat.jobs.tasks import FEATURES, Task, needs
from guesswhat.jobs.worker import failure_of, forget_failure
from guesswhat.storage.formats import DiskFull

log = logging.getLogger(__name__)

_NOTES = paths.LAUNCH / "notes"
_PATIENCE = 20  # unless a round brings work that is needed, the pause before it is as long as so many rounds


class Executor(Protocol):
    """A place to run jobs."""

    def resumes(self, entry: Entry) -> bool:
        """Take over the job that an earlier launcher started for this very work, if it is still there."""

    def has_room(self, entry: Entry) -> bool: ...

    def add(self, entry: Entry) -> None: ...

    def start(self) -> None:
        """Start the jobs that were added."""

    def ended(self) -> dict[str, str]:
        """Return the stages whose jobs are over, each with how its job ended."""

    def tries_again(self, entry: Entry, failure: str | None, attempts: int) -> bool:
        """Whether a job that ended unfinished is started again. A killed one has left no `failure`."""

    def close(self) -> None:
        """The launcher is about to end."""


class Launcher:
    """`entries` has every stage of the project, and `wanted` are those that `targets` lead to."""

    def __init__(
        self, params: Params, targets: Sequence[str], wanted: list[Task], entries: Entries, executor: Executor
    ) -> None:
        self.params, self.targets, self.wanted = params, targets, wanted
        self.entries, self.executor = entries, executor
        self.upstream = {task.name: {own.name for own in needs(task, params).upstream} for task in wanted}
        self.round: subprocess.Popen[bytes] | None = None
        self.is_due, self.next_round, self.round_began = True, 0.0, 0.0
        self.unfinished: Entries = {}  # the last note of each stage that this round could not record
        self.queued: set[str] = set()
        self.started: set[str] = set()
        self.attempts = Counter[str]()  # by folder
        self.bars: Bars | None = None

    def run(self) -> None:
        saved = repr(self.entries)
        try:
            while self.round or self.is_due or self.queued or self.started:
                ended = self.executor.ended()
                if self.round:  # first, since it may have adopted a job's work, and deleted its folder
                    self._follow_round(self.round)
                for name, how in ended.items():
                    self._settle(self.entries[name], how)
                if not self.round and self.is_due and self._needs_round():
                    shutil.rmtree(_NOTES, ignore_errors=True)
                    self.is_due, self.unfinished, self.round_began = False, {}, time.monotonic()
                    self.round = dvc.start_round(self.targets, _NOTES)
                # Not before, since a download has a bar of its own.
                if not self.bars and (self.queued or self.started) and is_terminal():
                    self.bars = Bars()
                self._start_jobs()
                if self.bars:
                    self.bars.show({task.name: self.entries[task.name] for task in self.wanted})
                if (now := repr(self.entries)) != saved:
                    save_entries(self.entries)
                    saved = now
                time.sleep(0.1)
        finally:
            if self.round:
                dvc.stop(self.round)
            if self.bars:
                self.bars.close()
            self.executor.close()
            sweep()

    def _needs_round(self) -> bool:
        """A round takes seconds of a core, and finished work is safe without one."""
        if time.monotonic() > self.next_round or not (self.queued or self.started):
            return True
        is_running_dry = len(self.queued) < len(self.started)
        return any(self._is_ready(task) for task in self.wanted if is_running_dry or task.stage == "qgen")

    def _is_ready(self, task: Task) -> bool:
        """Whether a round would run this stage, or ask for its job."""
        entry, is_asked = self.entries[task.name], task.name in self.queued or task.name in self.started
        return (
            entry.state == "waiting"
            and not (is_asked or entry.is_over)
            and all(self.entries[name].is_over for name in self.upstream[task.name])
        )

    def _follow_round(self, process: subprocess.Popen[bytes]) -> None:
        code = process.poll()
        for name, note in take_notes(_NOTES):
            entry = self.entries.setdefault(name, Entry(task=Task(name)))
            self.unfinished[name] = note
            if note.state == "done":
                del self.unfinished[name]
                entry.state, entry.failure = "done", ""
                if not self.bars:
                    log.info("Finished %s", name)
            elif note.state == "failed":
                self._fail(entry, note.failure)
            elif note.state == "running":
                entry.state = "running"
            elif self._starts_at_once(note.task):
                self._ask_for(replace(note))
        if code is not None:
            self.round, now = None, time.monotonic()
            self.next_round = now + _PATIENCE * (now - self.round_began)
            self._end_round(code)

    def _starts_at_once(self, task: Task) -> bool:
        """Jobs wait for the round's end, to share an array or a GPU. The first and the last gain nothing."""
        return task == FEATURES or (task.is_scoring and self.params.launch.executor == "local")

    def _end_round(self, code: int) -> None:
        if code and not self.unfinished:  # DVC itself failed, or a stage of the user's. Let it say why.
            try:
                dvc.call("repro", *self.targets, notes=_NOTES)
            except GuessWhatError as error:
                failed = [note.failure for _, note in take_notes(_NOTES) if note.failure]
                raise GuessWhatError(failed[0]) if failed else error from None
        for task in self.wanted:  # DVC is silent about what it skips or takes from its cache
            upstream = (self.entries[name] for name in self.upstream[task.name])
            is_open = task.name in self.unfinished or task.name in self.started
            if not code or (not is_open and all(each.state == "done" for each in upstream)):
                self.entries[task.name].state, self.entries[task.name].failure = "done", ""
        for name, note in self.unfinished.items():
            if note.state == "running":
                self._fail(self.entries[name], "its command failed or was stopped")
            elif note.state == "waiting":
                self._ask_for(note)
        if (self.queued or self.started) and not (self.bars or is_terminal()):
            log.info(status.summary(self.entries))

    def _ask_for(self, note: Entry) -> None:
        name, known = note.task.name, self.entries[note.task.name]
        if name in self.started or (known.state == "failed" and known.folder == note.folder):
            return
        self.entries[name] = note
        if self.executor.resumes(note):
            self.started.add(name)
        elif note.is_finished:  # since DVC asked
            self.is_due = True
        else:
            self.queued.add(name)

    def _start_jobs(self) -> None:
        # QGen takes longest, so the others leave it room while a round is about to ask for it.
        awaits_qgen = self.round and any(self._is_ready(task) for task in self.wanted if task.stage == "qgen")
        for name, entry in self.entries.items():
            if awaits_qgen and self.started:
                break
            if name in self.queued and self.executor.has_room(entry):
                self.queued.remove(name)
                self.started.add(name)
                self.attempts[entry.folder] += 1
                entry.state = "running"
                forget_failure(entry)
                self.executor.add(entry)
        self.executor.start()

    def _settle(self, entry: Entry, how: str) -> None:
        """Deal with a job that is over. Only the next round can tell whether its stage is done."""
        self.started.remove(entry.task.name)
        self.is_due = True
        if entry.state == "done":
            return
        entry.state = "waiting"
        if entry.is_finished:
            return
        if self.executor.tries_again(entry, reason := failure_of(entry), self.attempts[entry.folder]):
            log.warning("%s: %s. Starting it again", entry.task.name, reason or how)
        else:
            self._fail(entry, reason or how)

    def _fail(self, entry: Entry, reason: str) -> None:
        if DiskFull.WORDS in reason:  # all the other work would only say the same
            raise GuessWhatError(reason)
        is_news, entry.state, entry.failure = entry.failure != reason, "failed", reason
        save_entries(self.entries)
        if is_news:
            log.error("FAILED %s", status.failure(entry))
