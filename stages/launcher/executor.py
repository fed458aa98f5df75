"""What the launcher needs of a place to run jobs."""

from typing import Protocol

from stages.common.progress import Progress
from stages.common.tasks import Task


class Executor(Protocol):
    retries: int  # how often a job that was killed is started again

    def resumes(self, progress: Progress) -> bool:
        """Take over the job that an earlier launcher started for this very task, if it is still there."""

    def has_room(self, task: Task) -> bool: ...

    def add(self, progress: Progress) -> None: ...

    def start(self) -> None:
        """Start the tasks that were added."""

    def wait(self) -> dict[Task, str]:
        """Wait a while. Return the tasks whose jobs are over, each with how its job ended."""

    def close(self) -> None:
        """The launcher is about to end."""
