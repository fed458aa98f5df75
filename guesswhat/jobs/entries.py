"""The state of each stage, kept in a file: for `--status`, and for the next launcher to find Slurm's jobs."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

from guesswhat.config import paths
from guesswhat.jobs.memory import Counts, gpu_bytes
from guesswhat.jobs.progress import FINISHED, Job
from guesswhat.jobs.sbatch import Queued
from guesswhat.jobs.tasks import ON_PICTURES, Task, epochs_of
from guesswhat.storage.formats import read_json, write_json

NOTES = "GUESSWHAT_NOTES"  # the variable by which a launcher names the folder for its stages' notes
TASKS = paths.LAUNCH / "tasks.json"

State = Literal["done", "running", "failed", "waiting"]


@dataclass
class Entry:
    state: State = "waiting"
    failure: str = ""
    # The rest is for jobs.
    task: Task = Task("")  # noqa: RUF009
    folder: str = ""  # of its progress
    threads: int | None = None  # None stands for all
    captured: bool = False  # whether a GPU replays its steps as a CUDA graph
    epochs: int = 0  # at most
    gpu_bytes: int = 0  # that it would take on a GPU
    job: str = ""  # Slurm's
    reason: str = ""  # why that has not started

    def __post_init__(self) -> None:
        self.task = Task(*self.task)

    @classmethod
    def asking_for(cls, job: Job) -> Self:
        params, task = job.params, job.task
        entry = cls(
            task=task, folder=str(job.folder), threads=params.rl.threads, epochs=epochs_of(task, params)
        )
        entry.gpu_bytes = gpu_bytes(task, params, Counts.of(paths.GAMES, paths.FEATURES))
        if task in ON_PICTURES:
            entry.threads = None if params.reads_pictures else 1
        elif task.stage == "rl":
            method, rl = params.methods[task.method], params.rl
            is_allowed = bool(rl.cuda_graph) and rl.backend == "auto" and not params.oracle.plugins
            entry.captured = is_allowed and params.qgen.can_be_captured and method.can_be_captured
        elif task.stage == "learn":
            entry.threads = 1
        elif not task.is_scoring:
            entry.threads = params.pretraining(task.stage, task.seed).threads
        return entry

    @property
    def is_finished(self) -> bool:
        return bool(self.folder) and Path(self.folder, FINISHED).exists()

    @property
    def is_over(self) -> bool:
        """Whether its work is done, though DVC may not have recorded that yet."""
        return self.state == "done" or (self.state == "waiting" and self.is_finished)

    def leave_note(self) -> None:
        """Tell the launcher, if there is one, that this is the state of the stage that DVC is running."""
        if NOTES in os.environ:
            write_json(Path(os.environ[NOTES], f"{os.environ['DVC_STAGE']}.json"), "note", asdict(self))


def take_notes(folder: Path) -> Iterator[tuple[str, Entry]]:
    for note in sorted(folder.glob("*.json"), key=os.path.getmtime):
        yield note.stem, Entry(**read_json(note.replace(note.with_suffix(".read")), "note"))


Entries = dict[str, Entry]
"""By DVC's name of the stage."""


def load_entries() -> Entries:
    return {name: Entry(**own) for name, own in read_json(TASKS, "tasks").items()} if TASKS.exists() else {}


def save_entries(entries: Entries) -> None:
    write_json(TASKS, "tasks", {name: asdict(entry) for name, entry in entries.items()})


def follow(entries: Entries, queue: dict[str, Queued]) -> None:
    """Take over the states of the jobs that Slurm has."""
    for entry in entries.values():
        if (job := queue.get(entry.job)) and entry.state in ("running", "waiting"):
            entry.state = "waiting" if job.is_waiting else "running"
            entry.reason = job.reason if job.is_waiting and job.reason != "None" else ""
