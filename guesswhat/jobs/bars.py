"""Progress bars on a terminal: one for all the work, and one for each running job.

A job is one piece of work, such as one RL run. The scheduler in make.py creates `Bars`, and calls `show`
while it waits for the jobs. The terminal then looks like this:

    anything that the jobs print
    All           |██████████                    | 14 of 24 jobs, about 3 min left
    rl@dynamic-0  |███████████████               | epoch 15, about 40 s left
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from tqdm import tqdm

from guesswhat.jobs.pace import Pace, pace_of, seconds_left
from guesswhat.jobs.survey import JobProgress
from guesswhat.progress import duration, progress_bar
from guesswhat.storage.keys.job import Job

_SECONDS_BETWEEN_DRAWINGS = 0.5


def is_terminal() -> bool:
    """Return whether both stdout and stderr go to a terminal that can move its cursor."""
    can_move_cursor = os.environ.get("TERM", "").lower() not in ("dumb", "unknown")
    return sys.stdout.isatty() and sys.stderr.isatty() and can_move_cursor


class _BarLine(NamedTuple):
    """What one bar shows."""

    name: str
    fraction_done: float
    note: str


class Bars:
    """The bars on the terminal, until `close` erases them.

    Text that a job printed straight to the terminal would garble the bars. So the output of this process, and
    of the processes that it starts from now on, goes to a temporary file. `show` copies it above the bars.
    """

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        # Duplicate the terminal's file descriptor first, since stderr is about to be redirected to the file.
        terminal = os.fdopen(os.dup(sys.stderr.fileno()), "w", encoding=sys.stderr.encoding, errors="replace")
        self._terminal = self._cleanup.enter_context(terminal)
        self._printed = self._cleanup.enter_context(_capturing_output())

        self._bars: list[tqdm[Any]] = []  # from top to bottom
        self._start_time = time.monotonic()
        self._last_drawing_time = 0.0
        # A `Pace` says how far a job has come, and in how many seconds. A finished job's is read only once.
        self._finished_paces: dict[Job, Pace] = {}
        self._job_lines: dict[Job, _BarLine] = {}  # the line that was last drawn for each job
        self._most_running = 1  # the largest number of jobs that have run at once
        self._fraction_done = 0.0  # what the bar "All" shows

    def show(self, progress: dict[Job, JobProgress]) -> None:
        """Pass on what was printed and redraw the bars, unless the last drawing was only a moment ago."""
        now = time.monotonic()
        if now < self._last_drawing_time + _SECONDS_BETWEEN_DRAWINGS:
            return
        self._last_drawing_time = now

        paces = {job: self._finished_paces.get(job) or pace_of(progress[job]) for job in progress}
        self._finished_paces = {job: paces[job] for job in progress if progress[job].state == "done"}
        running = [job for job in progress if progress[job].state == "running"]
        self._most_running = max(self._most_running, len(running))

        lines = [self._overall_line(progress, paces, elapsed=now - self._start_time)]
        for job in running:
            # A job deletes its record of progress just before its process ends, and then seems to have done
            # nothing. Keep its last line in that case, so that its bar does not jump back to zero.
            if paces[job].done or job not in self._job_lines:
                self._job_lines[job] = _job_line(progress[job], paces[job])
            lines.append(self._job_lines[job])
        self._draw(lines)
        self._pass_on_printed_text()

    def close(self) -> None:
        """Erase the bars, pass on the last printed text, and give the terminal back to stdout and stderr."""
        with self._cleanup:
            self._draw([])
            sys.stdout.flush()
            self._pass_on_printed_text()

    def _overall_line(
        self, progress: dict[Job, JobProgress], paces: dict[Job, Pace], elapsed: float
    ) -> _BarLine:
        """Return the line for all the work. Its bar measures time, since jobs differ widely in length."""
        note = f"{len(self._finished_paces)} of {len(progress)} jobs"
        remaining = seconds_left(progress, paces, self._most_running)
        if remaining:
            # The estimate can grow, but the bar should never move backward.
            self._fraction_done = max(self._fraction_done, elapsed / (elapsed + remaining))
            note += f", about {duration(remaining)} left"
        return _BarLine("All", self._fraction_done, note)

    def _pass_on_printed_text(self) -> None:
        text = self._printed.read()  # only what is new since the last call
        if text:
            tqdm.write(text.removesuffix("\n"), file=self._terminal)  # tqdm moves the bars below the text

    def _draw(self, lines: list[_BarLine]) -> None:
        """Show these lines. A bar belongs to a row and not to a job, so a finished job leaves no gap."""
        while len(self._bars) > len(lines):
            self._bars.pop().close()
        while len(self._bars) < len(lines):
            self._bars.append(self._new_bar(row=len(self._bars)))

        name_width = max((len(line.name) for line in lines), default=0)
        for bar, line in zip(self._bars, lines, strict=True):
            bar.n = line.fraction_done
            bar.desc = line.name.ljust(name_width)
            bar.bar_format = "{desc} |{bar:30}| " + line.note  # tqdm fills in the name and the bar
            bar.refresh()

    def _new_bar(self, row: int) -> "tqdm[Any]":
        """Return an empty bar in this row, which follows the terminal's size if that is known."""
        # Some terminals, as in a container, report a size of zero. Following it would hide every bar.
        has_size = os.get_terminal_size(self._terminal.fileno()).lines > 0
        return progress_bar(
            "",
            total=1,
            position=row,
            file=self._terminal,
            delay=0,
            bar_format="{desc}",
            dynamic_ncols=has_size,
        )


def _job_line(progress: JobProgress, pace: Pace) -> _BarLine:
    """Return the line of a running job. There is no estimate until the job has saved a checkpoint."""
    if not pace.done:
        return _BarLine(progress.job.name, fraction_done=0, note="running")
    remaining = pace.seconds * (pace.total - pace.done) / pace.done
    note = f"about {duration(remaining)} left"
    if progress.recipe.epochs:
        note = f"epoch {pace.done:.0f}, {note}"
    return _BarLine(progress.job.name, pace.done / pace.total, note)


@contextmanager
def _capturing_output() -> Iterator[TextIO]:
    """Send stdout and stderr to a temporary file, and yield that file, opened for reading.

    This redirects the file descriptors rather than `sys.stdout`, because child processes inherit descriptors.
    """
    with tempfile.TemporaryDirectory() as folder, ExitStack() as undo:
        path = Path(folder, "log")
        with path.open("ab") as file:
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
                original = os.dup(stream.fileno())
                # The callbacks run in reverse order: first restore the stream, and then close the copy.
                undo.callback(os.close, original)
                undo.callback(os.dup2, original, stream.fileno())
                os.dup2(file.fileno(), stream.fileno())
        with path.open(encoding=sys.stderr.encoding, errors="replace") as printed:
            yield printed
