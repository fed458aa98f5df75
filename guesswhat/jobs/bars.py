"""Progress on a terminal: a bar for each job, and one for the whole."""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import rich.progress
from rich.console import Console
from rich.progress import BarColumn, TaskID, TextColumn

from guesswhat.jobs.attempt import Progress
from guesswhat.jobs.pace import Pace, pace_of, seconds_left
from guesswhat.progress import duration
from guesswhat.storage.keys.job import Job

_PAUSE = 0.5  # seconds between two looks at the jobs


def is_terminal() -> bool:
    return sys.stdout.isatty() and Console(stderr=True).is_interactive and sys.stderr.isatty()


class Bars:
    """Until `close`, whatever this process and its new children print is passed on above the bars."""

    def __init__(self) -> None:
        self.stack, self.began, self.shown = ExitStack(), time.monotonic(), 0.0
        terminal = self.stack.enter_context(os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding))
        log = Path(self.stack.enter_context(tempfile.TemporaryDirectory()), "log")
        with log.open("ab") as written:
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
                self.stack.callback(os.close, kept := os.dup(stream.fileno()))
                self.stack.callback(os.dup2, kept, stream.fileno())
                os.dup2(written.fileno(), stream.fileno())
        self.printed = self.stack.enter_context(log.open(encoding=sys.stderr.encoding, errors="replace"))
        columns = TextColumn("{task.description}"), BarColumn(30), TextColumn("{task.fields[note]}")
        self.bars = rich.progress.Progress(
            *columns,
            console=Console(file=terminal),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self.stack.enter_context(self.bars)
        self.whole = self.bars.add_task("All", total=1, note="")
        self.jobs: dict[Job, TaskID] = {}
        self.finished: dict[Job, Pace] = {}
        self.at_once, self.share = 1, 0.0

    def show(self, progress: dict[Job, Progress]) -> None:
        now = time.monotonic()
        if now < self.shown + _PAUSE:
            return
        self.shown = now
        paces = {job: self.finished.get(job) or pace_of(each) for job, each in progress.items()}
        self.finished = {job: paces[job] for job, each in progress.items() if each.state == "done"}
        running = [job for job, each in progress.items() if each.state == "running"]
        for job in self.jobs.keys() - running:
            self.bars.remove_task(self.jobs.pop(job))
        for job in running:
            done, total, seconds = paces[job]
            if job not in self.jobs:
                self.jobs[job] = self.bars.add_task(job.name, total=None, note="")
            if done:
                note = _left(seconds * (total - done) / done)
                if progress[job].recipe.epochs:
                    note = f"epoch {done:.0f}, {note}"
                self.bars.update(self.jobs[job], completed=done, total=total, note=note)
        self.at_once = max(self.at_once, len(running))
        note = f"{len(self.finished)} of {len(progress)} jobs"
        if left := seconds_left(progress, paces, self.at_once):
            self.share = max(self.share, (now - self.began) / (now - self.began + left))
            note += f", {_left(left)}"
        self.bars.update(self.whole, completed=self.share, note=note)
        self._pass_on()
        self.bars.refresh()

    def _pass_on(self) -> None:
        if text := self.printed.read():
            self.bars.console.out(text.removesuffix("\n"), highlight=False)

    def close(self) -> None:
        sys.stdout.flush()
        self._pass_on()
        self.stack.close()


def _left(seconds: float) -> str:
    return f"about {duration(seconds)} left"
