"""The state of each task, kept in a file: for `--status`, and for the next launcher to find Slurm's jobs."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal, Self

from guesswhat.config import paths
from guesswhat.storage.formats import read_json, write_json
from stages.common.tasks import Task

BOARD = paths.LAUNCH / "board.json"

State = Literal["done", "running", "failed", "waiting"]


@dataclass
class Entry:
    state: State = "waiting"
    folder: str = ""  # of its progress
    job: str = ""  # Slurm's
    failure: str = ""
    epochs: int = 0  # of an RL run


class Board(dict[Task, Entry]):
    def __init__(self, entries: dict[Task, Entry], dropped_jobs: Iterable[str] = ()) -> None:
        super().__init__(entries)
        self.dropped_jobs = set(dropped_jobs)  # of tasks that the project no longer has

    @classmethod
    def load(cls) -> Self:
        rows = read_json(BOARD, "board")["tasks"] if BOARD.exists() else []
        return cls({Task(*task): Entry(**entry) for task, entry in rows})

    def save(self) -> None:
        write_json(BOARD, "board", {"tasks": [[task, asdict(entry)] for task, entry in self.items()]})

    def renewed(self, tasks: Iterable[Task]) -> "Board":
        """Return a board on which all the tasks are waiting, and still know their jobs."""
        before = {task: self.get(task, Entry()) for task in tasks}
        dropped = (entry.job for task, entry in self.items() if task not in before)
        return Board({task: Entry(folder=old.folder, job=old.job) for task, old in before.items()}, dropped)

    def follow(self, queue: dict[str, str]) -> None:
        """Take over the states of the jobs that Slurm has."""
        for entry in self.values():
            if entry.job in queue and entry.state in ("running", "waiting"):
                entry.state = "waiting" if queue[entry.job] == "PENDING" else "running"
