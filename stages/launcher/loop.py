"""The launcher's loop: start what is stale and ready, wait, and have DVC record what has finished."""

import logging
import time
from collections import Counter

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.config.settings import settings_of
from stages.common.progress import Progress, sweep
from stages.common.scores import kept_score
from stages.common.tasks import SCORE, Task
from stages.launcher import view
from stages.launcher.board import Board
from stages.launcher.executor import Executor
from stages.launcher.fetch import fetch
from stages.launcher.job import failure_in, forget_failure
from stages.launcher.pipeline import Pipeline
from stages.launcher.plan import is_job

log = logging.getLogger("guesswhat")

_WRITE_LOCK_S = 900


class Launch:
    def __init__(
        self,
        params: Params,
        pipeline: Pipeline,
        plan: dict[Task, set[Task]],
        board: Board,
        executor: Executor,
    ) -> None:
        self.params, self.pipeline, self.plan, self.board, self.executor = (
            params,
            pipeline,
            plan,
            board,
            executor,
        )
        self.unseen = dict(plan)  # those that are not known to be stale or not
        self.stale: dict[Task, Progress] = {}  # those that wait for room
        self.started: dict[Task, Progress] = {}
        self.attempts = Counter[Task]()
        self.worked_on: set[str] = set()
        for task, entry in board.items():
            if task.stage == "rl":
                entry.epochs = settings_of(params.methods[task.method], params.rl).epochs

    def run(self) -> None:
        try:
            ended, written = dict[Task, str](), time.monotonic()
            while True:
                with self.pipeline.locked():
                    settled = [self._settle(task, how) for task, how in ended.items()]
                    self._advance()
                    if time.monotonic() - written > _WRITE_LOCK_S:
                        self.pipeline.write_lock()
                        written = time.monotonic()
                self.board.save()
                if not self.started:
                    return
                if any(settled):
                    log.info(view.summary(self.board))
                while not (ended := self.executor.wait()):
                    pass
        finally:
            self.executor.close()
            self.board.save()
            with self.pipeline.locked():
                self.pipeline.write_lock()
            sweep()

    def _advance(self) -> None:
        """Go as far as is possible without waiting for a job."""
        while True:
            done = {task for task, entry in self.board.items() if entry.state == "done"}
            for task in [task for task, upstream in self.unseen.items() if upstream <= done]:
                del self.unseen[task]
                self._look_at(task)
            for task in [task for task in self.plan if task in self.stale]:
                if self.executor.has_room(task):
                    self._start(self.stale.pop(task))
            self.executor.start()
            if len(done) == sum(entry.state == "done" for entry in self.board.values()):
                return

    def _look_at(self, task: Task) -> None:
        if not self._is_stale(task):
            self.board[task].state = "done"
        elif not is_job(task, self.params):
            self._run_here(task)
        elif self.executor.resumes(progress := Progress(task)):
            self.started[task] = progress
        elif progress.is_finished:
            self._record(progress)
        else:
            self.stale[task] = progress

    def _is_stale(self, task: Task) -> bool:
        if task.stage == SCORE:
            return self.pipeline.is_stale("evaluate") and not kept_score(task)
        return self.pipeline.is_stale(task.name)

    def _run_here(self, task: Task) -> None:
        entry = self.board[task]
        entry.state = "running"
        self.board.save()
        self.worked_on.add(task.stage)
        try:
            self.pipeline.reproduce(task.name)
        except Exception:  # DVC hides Ctrl-C from its caller, so a failure here ends the launch
            entry.state, entry.failure = "failed", "its command failed or was stopped"
            raise
        entry.state = "done"

    def _start(self, progress: Progress) -> None:
        task, entry = progress.task, self.board[progress.task]
        self.worked_on.add(task.stage)
        if task.stage != SCORE and self.pipeline.restore(task.name):
            entry.state = "done"
            return
        if task.stage == "features" and self.params.launch.executor == "slurm":
            fetch(self.params)
        forget_failure(progress.folder)
        self.attempts[task] += 1
        self.started[task] = progress
        entry.state, entry.folder, entry.job = "running", str(progress.folder), ""
        self.executor.add(progress)

    def _settle(self, task: Task, how: str) -> bool:
        """Deal with a job that is over. Return whether the task is, too."""
        progress = self.started.pop(task)
        reason = failure_in(progress.folder)
        if progress.is_finished:
            self._record(progress)
        elif task.stage != SCORE and not reason and self._recorded_elsewhere(progress):
            self.board[task].state = "done"
        elif reason or self.attempts[task] > self.executor.retries:
            self._fail(task, reason or how)
        else:
            log.warning("%s: %s. Starting it again", task.name, how)
            self.stale[task] = progress
        return task not in self.stale

    def _recorded_elsewhere(self, progress: Progress) -> bool:
        """A `dvc repro` beside this launcher may have adopted the work, and swept its folder away."""
        return not progress.folder.exists() and self.pipeline.restore(progress.task.name)

    def _record(self, progress: Progress) -> None:
        task = progress.task
        self.worked_on.add(task.stage)
        try:
            progress.check_unchanged()
        except GuessWhatError as error:
            return self._fail(task, str(error))
        if task.stage != SCORE:  # `evaluate` adopts those
            self.pipeline.remove_outputs(task.name)
            progress.deliver()
            self.pipeline.record(task.name)
            log.info("Finished %s", task.name)
        self.board[task].state = "done"

    def _fail(self, task: Task, reason: str) -> None:
        entry = self.board[task]
        entry.state, entry.failure = "failed", reason
        log.error("FAILED %s", view.failure(task, entry))
