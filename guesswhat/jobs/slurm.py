"""Run jobs on a Slurm cluster, through the library submitit. The scheduler in make.py drives `SlurmExecutor`.

A job is one piece of work, such as one RL run, and an `Attempt` is a job that is ready to run. The jobs go on
when the command is closed. A later command recognises them by their *keys*, which are hashes of their
settings, inputs and code, and waits for them instead of submitting them again.
"""

import logging
import math
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

import submitit
from submitit.core.utils import FailedJobError

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.jobs import sbatch
from guesswhat.jobs.attempt import Attempt, work_on
from guesswhat.jobs.survey import JobProgress
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.workspace import project_store
from guesswhat.storage.store import CHECKPOINTS

log = logging.getLogger(__name__)

_LOGS = paths.LAUNCH / "slurm"
_CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS")  # they say which cluster to use
_MAX_ARRAY_SIZE = 1000  # Slurm's default MaxArraySize allows 1,001 jobs in an array
_DEFAULT_CPUS = 4  # for a job that would use all of a machine's cores
_MAX_REQUEUES = 100  # how often a job that reaches its time limit is put back into the queue
_MAX_RETRIES = 2  # how often a job that was killed is submitted again
# A job is cancelled only when it has seemed unable to start for this long, because the first reason that
# Slurm gives for a waiting job is often not the exact one.
_HOPELESS_SECONDS = 10


@dataclass
class SlurmJob:
    """The callable that submitit pickles, and runs on the compute node. It does one job."""

    attempt: Attempt
    minutes: int  # the time limit
    needs_gpu: bool
    start_time: float | None = field(default=None, init=False)
    checkpoints_at_start: set[int] = field(default_factory=set, init=False)  # their modification times

    def __call__(self) -> None:
        self.start_time = time.monotonic()
        self.checkpoints_at_start = self._checkpoint_times()
        work_on([self.attempt], self.needs_gpu)

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """Return the job to requeue. submitit calls this shortly before the time limit, and on pre-emption.

        Nothing is saved here: the requeued job resumes from the checkpoints that training has written. If the
        time limit is too short to reach one, requeuing would repeat the same work, so this raises an error.
        """
        seconds_run = 0 if self.start_time is None else time.monotonic() - self.start_time
        # A job that is pre-empted early has had no fair chance to reach a checkpoint, so it is requeued.
        has_used_half_its_time = seconds_run > 60 * self.minutes / 2
        if has_used_half_its_time and not self._has_advanced():
            raise GuessWhatError(f"it reached no checkpoint in {self.minutes} minutes; raise launch.time")
        return submitit.helpers.DelayedSubmission(SlurmJob(self.attempt, self.minutes, self.needs_gpu))

    def _has_advanced(self) -> bool:
        return self.attempt.is_finished or self._checkpoint_times() != self.checkpoints_at_start

    def _checkpoint_times(self) -> set[int]:
        """Return the modification times of the job's checkpoints."""
        files = (self.attempt.folder / CHECKPOINTS).rglob("*.safetensors")
        return {file.stat().st_mtime_ns for file in files}


class SlurmExecutor:
    """Submits jobs as arrays, and follows them in the queue. Implements make.py's `Executor`.

    The scheduler calls `start` and `ended` many times a second, so both limit how often they ask Slurm.
    """

    def __init__(self, params: Params, at_once: int | None) -> None:
        """`at_once` is the user's limit on the number of jobs in the queue."""
        self.params = params
        self.at_once = at_once
        # The jobs that earlier commands have left in Slurm's queue, by key.
        self.earlier_submissions = sbatch.submissions(project_store())
        self.progress: dict[Job, JobProgress] = {}  # the state of every job that was offered
        self.to_submit: list[Attempt] = []
        self.in_queue: list[JobProgress] = []  # submitted, and either waiting or running
        self.start_time = time.monotonic()
        self.last_poll_time = -math.inf
        self.last_refusal_time = -math.inf  # when Slurm last refused jobs for their number
        self.logged_reasons: set[str] = set()
        # For the Slurm id of each job that seems unable ever to start, the time when it first seemed so.
        self.hopeless_since: dict[str, float] = {}

    def offer(self, attempt: Attempt, progress: JobProgress) -> bool:
        """Take the job if it is in the queue already or if there is room, and return whether it was taken."""
        self.progress[attempt.job] = progress
        earlier = self.earlier_submissions.pop(attempt.origin.key, None)
        if earlier:
            entry = earlier.queue_entry
            if not entry.can_never_start:
                log.info("%s is already in Slurm, as its job %s", attempt.job.name, entry.id)
                progress.slurm_id = entry.id
                self.in_queue.append(progress)
                return True
            # The earlier job asks for something that the cluster cannot give. The user may have corrected
            # `launch` in params.yaml since, which would not change the key. So submit the job anew.
            sbatch.cancel([entry.id])

        if self.at_once and len(self.in_queue) + len(self.to_submit) >= self.at_once:
            return False
        self.to_submit.append(attempt)
        return True

    def start(self) -> None:
        """Submit the jobs that were taken. Those over the site's limit stay for a later call."""
        while self.to_submit and self._may_ask_again(self.last_refusal_time):
            # All the jobs of an array must ask for the same resources.
            cpus = self._cpus(self.to_submit[0])
            alike = [attempt for attempt in self.to_submit if self._cpus(attempt) == cpus]
            if not self._submit(alike[:_MAX_ARRAY_SIZE], cpus):
                self.last_refusal_time = time.monotonic()
                refused = [self.progress[attempt.job] for attempt in self.to_submit]
                for progress in refused:
                    progress.state = "waiting"
                    progress.waiting_reason = "the site's limit on submitted jobs"
                self._log_new_reasons(refused)

    def ended(self) -> dict[Job, str]:
        """Return the jobs that have left the queue, each with the error to report if it has no result."""
        if not self.in_queue or not self._may_ask_again(self.last_poll_time):
            return {}
        try:
            queue = sbatch.queue()
        except GuessWhatError as error:  # Slurm's controller may be busy or restarting, while the jobs go on
            log.warning("%s; asking again later", error)
            return {}
        finally:
            self.last_poll_time = time.monotonic()

        ended = {}
        for progress in self.in_queue:
            how_it_ended = self._follow(progress, queue.get(progress.slurm_id))
            if how_it_ended:
                ended[progress.job] = how_it_ended
        self.in_queue = [progress for progress in self.in_queue if progress.job not in ended]
        self._log_new_reasons(self.in_queue)
        return ended

    def should_retry(self, attempt: Attempt, tries: int) -> bool:
        """Return whether to submit a job again. Only a job that was killed, as by a failing node, is retried.

        A job that has recorded an error of its own, or that could not start, would only do the same again.
        """
        could_not_start = self.progress[attempt.job].slurm_id in self.hopeless_since
        return not attempt.failure and not could_not_start and tries <= _MAX_RETRIES

    def close(self) -> None:
        if self.in_queue:
            log.info("The jobs go on. The same command finds them again; `guesswhat run --cancel` ends them")

    def _may_ask_again(self, last_time: float) -> bool:
        """Return whether enough time has passed since `last_time` to ask Slurm again.

        To spare a shared cluster, the pause grows from 1 second at first to 30 seconds after about an hour.
        """
        now = time.monotonic()
        minutes_running = (now - self.start_time) / 60
        pause_seconds = min(30, 1 + minutes_running / 2)
        return now - last_time >= pause_seconds

    def _cpus(self, attempt: Attempt) -> int:
        """Return the number of CPUs to ask for. The user's settings override the job's own thread count."""
        launch = self.params.launch
        users_option = launch.flags.get("cpus-per-task")  # YAML may give a number or a string
        if users_option:
            return int(str(users_option))
        return launch.cpus or attempt.recipe.threads or _DEFAULT_CPUS

    def _submit(self, attempts: list[Attempt], cpus: int) -> bool:
        """Submit as many of these jobs as the site allows as one array, and return whether it allowed any."""
        options = sbatch.options(self.params, cpus)
        attempts = attempts[: sbatch.how_many_fit(len(attempts), options)]
        if not attempts:
            return False
        try:
            slurm_ids = self._submit_array(attempts, cpus, options)
        except FailedJobError as error:
            if sbatch.is_too_many(error):  # other jobs have used up the limit since `how_many_fit` asked
                return self._submit(attempts[: len(attempts) // 2], cpus)
            message = f"Slurm refused the jobs; see `launch` in params.yaml. {error}"
            raise GuessWhatError(message.strip()) from error

        for attempt, slurm_id in zip(attempts, slurm_ids, strict=True):
            sbatch.record_submission(attempt, slurm_id)
            self.to_submit.remove(attempt)
            progress = self.progress[attempt.job]
            progress.slurm_id = slurm_id
            progress.waiting_reason = ""
            self.in_queue.append(progress)
        array_id = slurm_ids[0].split("_")[0]  # the jobs of array 812 are 812_0, 812_1 and so on
        log.info("Submitted %d to Slurm, as its job %s", len(attempts), array_id)
        return True

    def _submit_array(self, attempts: list[Attempt], cpus: int, options: dict[str, object]) -> list[str]:
        """Hand the jobs to submitit, with these options of `sbatch`, and return their Slurm ids."""
        minutes = self.params.launch.time
        # submitit calls `SlurmJob.checkpoint` this many seconds before the time limit. The usual 90 seconds
        # are cut to a sixth of a short limit, so that the job has time to work.
        warning_seconds = min(90, 60 * minutes // 6)
        executor = submitit.SlurmExecutor(paths.path_in_users_project(_LOGS), max_num_timeout=_MAX_REQUEUES)
        executor.update_parameters(
            job_name="guesswhat",
            time=minutes,
            array_parallelism=_MAX_ARRAY_SIZE,
            signal_delay_s=warning_seconds,
            stderr_to_stdout=True,
            wckey=None,  # submitit would otherwise set an accounting label of its own
            setup=[f"export HF_HUB_OFFLINE=1 OMP_NUM_THREADS={cpus}"],  # a compute node may have no network
            # In some versions of Slurm, srun does not inherit this option from sbatch.
            srun_args=[f"--cpus-per-task={cpus}"] if "cpus-per-task" in options else [],
            additional_parameters={name.replace("-", "_"): value for name, value in options.items()},
        )
        needs_gpu = bool(self.params.gpus_per_job) and self.params.device != "cpu"
        slurm_jobs = [SlurmJob(attempt, minutes, needs_gpu) for attempt in attempts]

        # This command may itself run in a Slurm job, whose variables the new jobs must not inherit.
        # `clean_env` hides all of Slurm's variables, so put back those that say which cluster to use.
        cluster = {name: os.environ[name] for name in _CLUSTER_VARIABLES if name in os.environ}
        with submitit.helpers.clean_env():
            os.environ.update(cluster)
            submitted = executor.submit_array(slurm_jobs)
        return [job.job_id for job in submitted]

    def _follow(self, progress: JobProgress, entry: sbatch.QueueEntry | None) -> str | None:
        """Update a job from its line in the queue, and cancel it if it can never start.

        Return None if the job is still in the queue, and otherwise the error to report if it has no result.
        """
        slurm_id = progress.slurm_id
        if entry is None:  # the job has left the queue, whether it succeeded or not
            self.hopeless_since.pop(slurm_id, None)
            progress.waiting_reason = ""
            return f"job {slurm_id} was killed or could not start; see {_LOGS}/{slurm_id}_0_log.out"

        sbatch.update_progress(progress, entry)
        if not entry.can_never_start:
            self.hopeless_since.pop(slurm_id, None)
            return None
        first_seen = self.hopeless_since.setdefault(slurm_id, self.last_poll_time)
        if self.last_poll_time - first_seen <= _HOPELESS_SECONDS:
            return None
        sbatch.cancel([slurm_id])  # it stays in `hopeless_since`, so that `should_retry` refuses it
        return (
            f"job {slurm_id} can never start, and is cancelled. Slurm's reason is {entry.reason}; "
            "see `launch` in params.yaml"
        )

    def _log_new_reasons(self, jobs: Iterable[JobProgress]) -> None:
        """Log why jobs are waiting. Each reason is given once, since hundreds of jobs may share it."""
        for progress in jobs:
            if progress.waiting_reason and progress.waiting_reason not in self.logged_reasons:
                self.logged_reasons.add(progress.waiting_reason)
                log.info("%s is waiting: %s", progress.job.name, progress.waiting_reason)
