"""How a stage's script runs: under DVC, by hand, or in one of the launcher's rounds of `dvc repro`.

In such a round, a long stage adopts finished work or else only leaves a note that asks for it, and fails.
"""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import click

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.jobs.entries import NOTES, Entry
from guesswhat.jobs.progress import Attempt, Job, Work, sweep
from guesswhat.jobs.tasks import AGENT, BACKBONE, PAGES, REPORT, Task
from guesswhat.storage.formats import write_text, writing
from guesswhat.storage.timing import timed

log = logging.getLogger(__name__)

_LINES = 40


def show_progress() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("guesswhat").setLevel(logging.INFO)


class Stage(click.Command):
    """Shows progress on the terminal, and errors without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        show_progress()
        atexit.register(gc.freeze)  # collecting torch's objects at exit takes a second
        try:
            with writing(Path("data")):
                sweep()
                return super().invoke(ctx)
        except (GuessWhatError, OSError) as error:
            lines = str(error).splitlines()
            if len(lines) > _LINES:
                write_text(whole := paths.at_home(paths.FAULTS), f"{error}\n")
                lines[_LINES:] = [f"... and {len(lines) - _LINES} more lines, in {whole}"]
            if NOTES not in os.environ:
                raise click.ClickException("\n".join(lines)) from error
            with suppress(GuessWhatError):  # on a full disk; the launcher finds that out itself
                Entry("failed", failure="\n".join(lines)).leave_note()
            sys.exit(1)


@contextmanager
def short(task: Task) -> Iterator[Params]:
    """Do a stage in place, and record its origin."""
    Entry("running").leave_note()
    attempt = Attempt(task)
    is_timed = task not in (PAGES, REPORT, BACKBONE, AGENT)  # the pages show the times of the rest
    with timed(task.timing) if is_timed else nullcontext():
        yield attempt.params
    attempt.record()
    Entry("done").leave_note()


def long(task: Task, work: Work) -> None:
    """Do a stage in a folder of its own, or adopt that very work if it has been done already."""
    job = Job(task)
    if NOTES in os.environ and not job.is_finished:
        job.check_unchanged()
        Entry.asking_for(job).leave_note()
        sys.exit(1)
    if NOTES not in os.environ and job.is_finished:
        log.info("Adopted %s", job.folder)
    for _ in job.steps(work):
        pass
    job.deliver()
    Entry("done").leave_note()
