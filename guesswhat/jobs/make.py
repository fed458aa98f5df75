"""The scheduler: go through the jobs in the order of their dependencies, reuse results, and run the rest.

Every DVC stage, `guesswhat run` and `guesswhat tune` call `make`. The terms used here:

- A *job* is one piece of work, such as one model for one seed. An `Attempt` is a job that is ready to run.
- A job's *key* is a hash of its settings, inputs and code. The *store* keeps results under their keys.
- The *workspace* is the project's folder, where results are linked to the paths that DVC tracks.
- An *executor* runs jobs in other processes: on this machine (local.py), or on a cluster (slurm.py). A job
  that is short or needs the network is marked `in_main_process`, and runs in this process instead.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Protocol

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.jobs import status
from guesswhat.jobs.attempt import Attempt, work_on
from guesswhat.jobs.survey import JobProgress, Survey
from guesswhat.storage.formats import DiskFull
from guesswhat.storage.keys import workspace
from guesswhat.storage.keys.job import PREPARE, Job, all_jobs
from guesswhat.storage.store import TUNING

if TYPE_CHECKING:
    from guesswhat.jobs.bars import Bars

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05


def make(
    params: Params,
    jobs: Iterable[Job],
    *,
    at_once: int | None = None,
    in_this_process: bool = False,
    is_tuning: bool = False,
) -> dict[Job, JobProgress]:
    """Make these jobs and all that they need, link the results into the workspace, and return their states.

    If a job fails, the jobs that do not need it go on, and `JobsFailed` is raised at the end.

    `at_once` limits the number of running jobs, and overrides the setting `launch.jobs`.
    `in_this_process` runs all jobs here, one after another, with no executor.
    `is_tuning` leaves the workspace alone, and keeps the results in the store even after `guesswhat clean`.
    """
    survey = Survey(params, jobs)
    # A *claim* lists keys whose results `guesswhat clean` must not delete. An unnamed claim ends with this
    # call, whereas the named claim of a tuning stays.
    claim_name = TUNING if is_tuning else None
    with survey.store.claiming(claim_name) as claim, ExitStack() as cleanup:
        scheduler = _Scheduler(
            survey,
            claim=claim,
            cleanup=cleanup,
            at_once=at_once or params.launch.jobs,
            in_this_process=in_this_process,
            fills_workspace=not is_tuning,
        )
        scheduler.run()
    if any(progress.state == "failed" for progress in survey.progress.values()):
        raise JobsFailed(survey.progress)
    return survey.progress


class JobsFailed(GuessWhatError):
    """Some jobs failed. `progress` has the state of every job, including those that succeeded."""

    def __init__(self, progress: dict[Job, JobProgress]) -> None:
        lines = ["some work failed, and what needs it was not started."]
        for job_progress in progress.values():
            if job_progress.state == "failed":
                lines.append(status.failure_message(job_progress))
        super().__init__("\n".join(lines))
        self.progress = progress


class Executor(Protocol):
    """Runs jobs in other processes. `offer` and `start` are separate, so several jobs can start together."""

    def offer(self, attempt: Attempt, progress: JobProgress) -> bool:
        """Take this job if there is room for it, and return whether it was taken."""

    def start(self) -> None:
        """Start the jobs that were taken."""

    def ended(self) -> dict[Job, str]:
        """Return the jobs that have ended since the last call, successfully or not.

        Each job maps to a description of how it ended, such as "its process was killed". That description is
        shown to the user only if the job has left neither a result nor an error message of its own.
        """

    def should_retry(self, attempt: Attempt, tries: int) -> bool:
        """Return whether to restart a job that has now ended `tries` times without a result."""

    def close(self) -> None:
        """Deal with the jobs that are still running, because the command is about to end."""


class _Scheduler:
    """The state of one call of `make`. A job whose inputs are finished is reused, or else queued and run."""

    def __init__(
        self,
        survey: Survey,
        *,
        claim: Callable[[str], None],
        cleanup: ExitStack,
        at_once: int | None,
        in_this_process: bool,
        fills_workspace: bool,
    ) -> None:
        self.survey = survey  # holds each job's state, and computes its key once its inputs are finished
        self.claim = claim  # protects a key from `guesswhat clean`
        self.cleanup = cleanup  # closes the bars and the executor, also after an error or Ctrl-C
        self.at_once = at_once
        self.in_this_process = in_this_process
        self.fills_workspace = fills_workspace

        inputs = {job: progress.recipe.inputs for job, progress in survey.progress.items()}
        self.graph = TopologicalSorter(inputs)
        self.start_order = {job: position for position, job in enumerate(all_jobs(survey.params))}
        self.queued: dict[Job, Attempt] = {}  # ready, and waiting for room
        self.in_executor: dict[Job, Attempt] = {}
        self.tries = Counter[Job]()
        # The executor and the progress bars are created when the first job needs the executor.
        self.executor: Executor | None = None
        self.bars: Bars | None = None

    def run(self) -> None:
        """Work until every job is done, has failed, or needs a job that has failed."""
        self.graph.prepare()
        while True:
            self._reuse_or_queue_ready_jobs()
            if not self.queued and not self.in_executor:
                return

            # Fill the executor first, so that its jobs run while this process is busy with a job of its own.
            attempt_for_here = self._fill_executor()
            if attempt_for_here:
                self._run_here(attempt_for_here)

            ended = self.executor.ended() if self.executor else {}
            for job, default_reason in ended.items():
                self._handle_end(self.in_executor.pop(job), default_reason)

            if self.bars:
                self.bars.show(self.survey.progress)
            if not attempt_for_here and not ended:
                time.sleep(_POLL_SECONDS)

    def _reuse_or_queue_ready_jobs(self) -> None:
        """Deal with every job whose inputs are finished. Reusing a result can make further jobs ready."""
        ready = self.graph.get_ready()
        while ready:
            for job in ready:
                self._reuse_or_queue(job)
            ready = self.graph.get_ready()

    def _reuse_or_queue(self, job: Job) -> None:
        """Reuse the job's result if the store or the workspace has it, and otherwise queue the job."""
        attempt = self.survey.new_attempt(job)
        # Claim the key before looking, so that `guesswhat clean` cannot delete a result that we have found.
        self.claim(attempt.origin.key)
        # `find` is called here for its side effect: it drops a damaged result from the store. `adopt` then
        # adds the workspace's copy of the result to the store, if that copy is intact.
        attempt.store.find(attempt.origin.key)
        workspace.adopt(job, attempt.store)
        if not self._take_result(attempt):
            self.queued[job] = attempt

    def _take_result(self, attempt: Attempt) -> bool:
        """Mark the job as done if the store has its result, and return whether it has."""
        origin = attempt.store.find(attempt.origin.key)
        if origin is None:
            return False
        self.survey.mark_done(attempt.job, origin)
        if self.fills_workspace:
            workspace.place(attempt.job, attempt.store.result(origin.key))
        self.graph.done(attempt.job)
        return True

    def _fill_executor(self) -> Attempt | None:
        """Start the queued jobs that fit the executor. Return the next job for this process, if any."""
        attempt_for_here = None
        running_keys = {attempt.origin.key for attempt in self.in_executor.values()}
        # `start_order` lacks a job that a user has named with a seed that is not in params.yaml. Such a job
        # gets position 0.
        for job in sorted(self.queued, key=lambda job: self.start_order.get(job, 0)):
            attempt = self.queued[job]
            if attempt.origin.key in running_keys:
                continue  # two methods have the same settings, so this job will reuse the other's result
            # `is_finished` means that the result has reached the store while the job was queued. Running the
            # job then does nothing, so it needs no new process.
            if attempt.recipe.in_main_process or self.in_this_process or attempt.is_finished:
                if attempt_for_here is None:
                    attempt_for_here = attempt
            elif self._open_executor().offer(attempt, self.survey.progress[job]):
                self._prepare_to_run(attempt)
                self.in_executor[job] = attempt
                running_keys.add(attempt.origin.key)
        if self.executor:
            self.executor.start()
        return attempt_for_here

    def _run_here(self, attempt: Attempt) -> None:
        self._prepare_to_run(attempt)
        work_on([attempt])
        self._handle_end(attempt, default_reason="it ended without a result")

    def _prepare_to_run(self, attempt: Attempt) -> None:
        """Take a job off the queue, mark it as running, and make sure that its downloads are on disk."""
        del self.queued[attempt.job]
        self.tries[attempt.job] += 1
        self.survey.progress[attempt.job].state = "running"
        # Delete the error message of an earlier attempt. The job does so too, but if its process died before
        # that, the old message would be reported as the cause.
        attempt.failure_file.unlink(missing_ok=True)

        # A job that the settings switch off only writes a placeholder. It has no inputs, and reads no files.
        reads_raw_files = attempt.inputs and (attempt.job == PREPARE or attempt.job.is_on_pictures)
        if self.survey.params.downloads and reads_raw_files:
            from guesswhat.data.sources.refetch import restore_downloads  # slow to import

            # This process fetches any deleted files again, because a compute node may have no network.
            inputs = {job.kind: stored for job, stored in attempt.inputs.items()}
            restore_downloads(self.survey.params, inputs["download"], inputs.get("prepare"))

    def _open_executor(self) -> Executor:
        """Return the executor. The first call creates it, along with the progress bars on a terminal.

        Both are slow to import and to start, and a stage whose results are all in the store needs neither.
        """
        if self.executor is not None:
            return self.executor
        from guesswhat.jobs.bars import Bars, is_terminal

        params = self.survey.params
        has_bars = is_terminal()
        if params.launch.executor == "slurm":
            from guesswhat.jobs.slurm import SlurmExecutor

            self.executor = SlurmExecutor(params, self.at_once)
        else:
            from guesswhat.jobs.local import LocalExecutor

            self.executor = LocalExecutor(params, self.at_once, is_quiet=has_bars)
        self.cleanup.callback(self.executor.close)
        # The bars must exist before the first worker does, or they could not capture what the workers print.
        if has_bars:
            self.bars = self.cleanup.enter_context(closing(Bars()))
        return self.executor

    def _handle_end(self, attempt: Attempt, default_reason: str) -> None:
        """Deal with a job that has ended: take its result, queue it again, or record that it failed.

        `default_reason` is reported if the job has left neither a result nor an error message of its own.
        """
        job = attempt.job
        progress = self.survey.progress[job]
        if self._take_result(attempt):
            if attempt.settings and not self.bars:  # a job with no settings is switched off; do not log it
                log.info("Finished %s", job.name)
            return

        reason = attempt.failure or default_reason
        if DiskFull.MESSAGE in reason:  # the disk is full: stop at once, since every other job would fail too
            raise GuessWhatError(reason)

        if self._should_retry(attempt):
            log.warning("%s: %s. Starting it again", job.name, reason)
            progress.state = "waiting"
            self.queued[job] = attempt
            return

        attempt.record_failure(reason)  # for `guesswhat run --status`
        progress.state = "failed"
        progress.failure = reason
        if self.queued or self.in_executor:  # otherwise `JobsFailed` is about to say the same
            first_line = status.failure_message(progress).partition("\n")[0]
            log.error("FAILED %s", first_line)

    def _should_retry(self, attempt: Attempt) -> bool:
        if self.executor is None or attempt.recipe.in_main_process:
            return False
        return self.executor.should_retry(attempt, self.tries[attempt.job])
