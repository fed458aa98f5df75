"""What a worker process or a Slurm job does. It answers through the job's folder, and never calls DVC."""

import importlib
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.jobs.entries import Entry
from guesswhat.jobs.origins import changed_meanwhile
from guesswhat.jobs.progress import Job, device_for
from guesswhat.jobs.stage import show_progress
from guesswhat.storage.formats import write_text, writing

_FAILURE = "failure.txt"


def failure_of(entry: Entry) -> str | None:
    """Return why the job failed. A process that was killed leaves no reason."""
    file = Path(entry.folder, _FAILURE)
    return file.read_text(encoding="utf-8") if entry.folder and file.exists() else None


def forget_failure(entry: Entry) -> None:
    Path(entry.folder, _FAILURE).unlink(missing_ok=True)


def work_on(entries: Sequence[Entry], needs_gpu: bool = False) -> None:
    """Do these jobs. Several take turns on one GPU."""

    def steps(entry: Entry) -> Iterator[None]:
        forget_failure(entry)  # Slurm's requeue can end the attempt before with an error
        try:
            with writing(Path(entry.folder)):
                job = Job(entry.task)
                if job.folder != Path(entry.folder):
                    raise changed_meanwhile(job.task, "its settings, inputs or code")
                job.alone, job.needs_gpu = len(entries) == 1, needs_gpu
                yield from job.steps(importlib.import_module(f"stages.{job.task.script}").work)
            return
        except GuessWhatError as error:
            reason = str(error)
        except Exception as error:  # a plug-in can fail in any way, and the other jobs must go on
            traceback.print_exc()
            reason = f"{type(error).__name__}: {error}"
        with suppress(GuessWhatError):  # on a full disk; the launcher finds that out itself
            write_text(Path(entry.folder, _FAILURE), reason)

    show_progress()
    runs: Iterator[Iterator[None]] = map(steps, entries)
    if entries[1:]:
        from guesswhat.runtime.interleave import interleave

        try:
            device = device_for(load_params(), needs_gpu)
        except GuessWhatError:
            pass  # each job says so itself
        else:
            return interleave(runs, len(entries), device)
    for _ in chain.from_iterable(runs):
        pass
