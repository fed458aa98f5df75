"""`make`: walk the jobs in the order of their dependencies, reuse what the store has, and run the rest."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from graphlib import TopologicalSorter
from typing import Protocol

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.jobs import status
from guesswhat.jobs.attempt import Attempt, Progress, work_on
from guesswhat.jobs.survey import Survey
from guesswhat.storage.formats import DiskFull
from guesswhat.storage.keys import workspace
from guesswhat.storage.keys.job import ON_PICTURES, PREPARE, Job, all_jobs
from guesswhat.storage.store import TUNING

log = logging.getLogger(__name__)


class Executor(Protocol):
    """A place to run jobs."""

    def offer(self, attempt: Attempt, progress: Progress) -> bool:
        """Take this job if there is room for it, and return whether there was."""

    def start(self) -> None:
        """Start the jobs that were taken."""

    def ended(self) -> dict[Job, str]:
        """Return the jobs that are over, each with how it ended."""

    def tries_again(self, attempt: Attempt, count: int) -> bool:
        """Return whether a job that has ended unfinished `count` times is started again."""

    def close(self) -> None:
        """The command is about to end."""


class JobsFailed(GuessWhatError):
    def __init__(self, progress: dict[Job, Progress]) -> None:
        failures = [status.failure(each) for each in progress.values() if each.state == "failed"]
        super().__init__("\n".join(["some work failed, and what needs it was not started.", *failures]))
        self.progress = progress


def make(
    params: Params,
    jobs: Iterable[Job],
    *,
    at_once: int | None = None,
    in_this_process: bool = False,
    is_tuning: bool = False,
) -> dict[Job, Progress]:
    """Make these jobs and all that they need, and link their results into the workspace.

    The results of tuning stay in the store alone, where `guesswhat clean` keeps them.
    """
    survey = Survey(params, jobs)
    with ExitStack() as stack:
        protect = stack.enter_context(survey.store.claiming(TUNING if is_tuning else None))
        maker = _Maker(survey, stack, protect, at_once or params.launch.jobs, in_this_process, not is_tuning)
        maker.run()
    if any(each.state == "failed" for each in survey.progress.values()):
        raise JobsFailed(survey.progress)
    return survey.progress


class _Maker:
    def __init__(
        self,
        survey: Survey,
        stack: ExitStack,
        protect: Callable[[str], None],
        at_once: int | None,
        in_this_process: bool,
        places_results: bool,
    ) -> None:
        self.survey = survey
        self.stack = stack
        self.protect = protect
        self.at_once = at_once
        self.in_this_process = in_this_process
        self.places_results = places_results
        self.sorter = TopologicalSorter({job: each.recipe.inputs for job, each in survey.progress.items()})
        self.order = {job: number for number, job in enumerate(all_jobs(survey.params))}
        self.queued: dict[Job, Attempt] = {}
        self.started: dict[Job, Attempt] = {}
        self.tries = Counter[Job]()
        self.executor: Executor | None = None
        self.show: Callable[[dict[Job, Progress]], None] | None = None

    def run(self) -> None:
        self.sorter.prepare()
        while True:
            while ready := self.sorter.get_ready():
                for job in ready:
                    self._reuse_or_queue(job)
            if not (self.queued or self.started):
                return
            has_worked = self._start_what_fits()
            ended = self.executor.ended() if self.executor else {}
            for job, how in ended.items():
                self._settle(self.started.pop(job), how)
            if self.show:
                self.show(self.survey.progress)
            if not (has_worked or ended):
                time.sleep(0.05)

    def _reuse_or_queue(self, job: Job) -> None:
        attempt = self.survey.new_attempt(job)
        store = attempt.store
        self.protect(attempt.origin.key)
        store.find(attempt.origin.key)  # drops a damaged result, which the workspace may have whole
        workspace.adopt(job, store)
        if not self._finish(attempt):
            self.queued[job] = attempt

    def _finish(self, attempt: Attempt) -> bool:
        """Take the job's result from the store, and return whether it was there."""
        origin = attempt.store.find(attempt.origin.key)
        if origin:
            self.survey.mark_done(attempt.job, origin)
            if self.places_results:
                workspace.place(attempt.job, attempt.store.result(origin.key))
            self.sorter.done(attempt.job)
        return origin is not None

    def _start_what_fits(self) -> bool:
        """Hand jobs to the executor, and then do at most one in this process. Return whether it did one."""
        here = None
        keys_under_way = {attempt.origin.key for attempt in self.started.values()}
        for job in sorted(self.queued, key=lambda job: self.order.get(job, 0)):
            attempt = self.queued[job]
            if attempt.origin.key in keys_under_way:  # two entries of `methods` have the same settings
                continue
            if attempt.recipe.in_place or self.in_this_process or attempt.is_finished:
                here = here or attempt
            elif self._executor().offer(attempt, self.survey.progress[job]):
                self._begin(attempt)
                self.started[job] = attempt
                keys_under_way.add(attempt.origin.key)
        if self.executor:
            self.executor.start()
        if here:
            self._begin(here)
            work_on([here])
            self._settle(here, how="it ended without a result")
        return here is not None

    def _begin(self, attempt: Attempt) -> None:
        del self.queued[attempt.job]
        self.tries[attempt.job] += 1
        self.survey.progress[attempt.job].state = "running"
        attempt.failure_file.unlink(missing_ok=True)
        if self.survey.params.downloads and attempt.inputs and attempt.job in (PREPARE, *ON_PICTURES):
            from guesswhat.data.sources.refetch import restore_downloads  # slow to import

            # This process fetches what was deleted since, because a compute node may have no network.
            inputs = {job.kind: stored for job, stored in attempt.inputs.items()}
            restore_downloads(self.survey.params, inputs["download"], inputs.get("prepare"))

    def _executor(self) -> Executor:
        """The executor and the bars are slow to import and to start, and a stage often needs neither."""
        if self.executor is None:
            from guesswhat.jobs.bars import Bars, is_terminal

            params = self.survey.params
            has_bars = is_terminal()
            if params.launch.executor == "slurm":
                from guesswhat.jobs.slurm import SlurmExecutor

                self.executor = SlurmExecutor(params, self.at_once)
            else:
                from guesswhat.jobs.local import LocalExecutor

                self.executor = LocalExecutor(params, self.at_once, is_quiet=has_bars)
            self.stack.callback(self.executor.close)
            if has_bars:
                bars = Bars()
                self.stack.callback(bars.close)
                self.show = bars.show
        return self.executor

    def _settle(self, attempt: Attempt, how: str) -> None:
        """Deal with a job that is over: take its result, queue it again, or say that it failed.

        `how` is the reason to give if the job has left neither a result nor a reason of its own.
        """
        progress = self.survey.progress[attempt.job]
        if self._finish(attempt):
            if attempt.settings and not self.show:  # a job without settings is switched off
                log.info("Finished %s", attempt.job.name)
            return
        reason = attempt.failure or how
        if DiskFull.WORDS in reason:  # all the other work would only say the same
            raise GuessWhatError(reason)
        may_retry = self.executor and not attempt.recipe.in_place
        if may_retry and self._executor().tries_again(attempt, self.tries[attempt.job]):
            log.warning("%s: %s. Starting it again", attempt.job.name, reason)
            progress.state = "waiting"
            self.queued[attempt.job] = attempt
            return
        attempt.record_failure(reason)
        progress.state = "failed"
        progress.failure = reason
        if self.queued or self.started:  # otherwise the error that ends the command comes next
            log.error("FAILED %s", status.failure(progress).partition("\n")[0])
