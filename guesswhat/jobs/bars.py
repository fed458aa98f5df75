"""Progress on a terminal: a bar for each job, and one for the whole."""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from guesswhat.jobs.entries import Entries
from guesswhat.jobs.pace import Pace, pace_of, seconds_left
from guesswhat.runtime.countdown import duration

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
        self.progress = Progress(
            *columns,
            console=Console(file=terminal),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self.stack.enter_context(self.progress)
        self.whole = self.progress.add_task("All", total=1, note="")
        self.jobs: dict[str, TaskID] = {}
        self.finished: dict[str, Pace] = {}
        self.at_once, self.share = 1, 0.0

    def show(self, entries: Entries) -> None:
        if (now := time.monotonic()) < self.shown + _PAUSE:
            return
        self.shown = now
        paces = {name: self.finished.get(name) or pace_of(entry) for name, entry in entries.items()}
        self.finished = {
            name: paces[name] for name, entry in entries.items() if name in self.finished or entry.is_over
        }
        running = [name for name, entry in entries.items() if entry.state == "running"]
        for name in self.jobs.keys() - running:
            self.progress.remove_task(self.jobs.pop(name))
        for name in running:
            done, total, seconds = paces[name]
            if name not in self.jobs:
                self.jobs[name] = self.progress.add_task(name, total=None, note="")
            if done:
                note = f"epoch {done:.0f}, " * bool(entries[name].epochs) + _left(
                    seconds * (total - done) / done
                )
                self.progress.update(self.jobs[name], completed=done, total=total, note=note)
        self.at_once = max(self.at_once, sum(bool(entries[name].folder) for name in running))
        note = f"{len(self.finished)} of {len(entries)} stages"
        if left := seconds_left(entries, paces, self.at_once):
            self.share = max(self.share, (now - self.began) / (now - self.began + left))
            note += f", {_left(left)}"
        self.progress.update(self.whole, completed=self.share, note=note)
        self._pass_on()
        self.progress.refresh()

    def _pass_on(self) -> None:
        if text := self.printed.read():
            self.progress.console.out(text.removesuffix("\n"), highlight=False)

    def close(self) -> None:
        sys.stdout.flush()
        self._pass_on()
        self.stack.close()


def _left(seconds: float) -> str:
    return f"about {duration(seconds)} left"
