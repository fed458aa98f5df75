"""Run jobs on a Slurm cluster, through submitit. They go on when the command is closed."""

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
from guesswhat.jobs.attempt import Attempt, Progress, work_on
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.workspace import project_store
from guesswhat.storage.store import CHECKPOINTS

log = logging.getLogger("guesswhat")

LOGS = paths.LAUNCH / "slurm"
_CLUSTER = "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS"  # `clean_env` drops these too
_REQUEUES = 100
_ARRAY = 1000  # Slurm's default MaxArraySize allows 1,001 jobs in an array
_CPUS = 4  # for a job that would use all of a machine's cores
_RETRIES = 2  # of a job that was killed
_GRACE = 10  # seconds. The first reason that Slurm gives for a waiting job is often not the exact one
_AT_LIMIT = "the site's limit on submitted jobs"
_KILLED = "job {0} was killed or could not start; see {1}/{0}_0_log.out"
_NEVER = "job {0} can never start, and is cancelled. Slurm's reason is {1}; see `launch` in params.yaml"


@dataclass
class SlurmJob:
    """What submitit runs on the node."""

    attempt: Attempt
    minutes: int
    needs_gpu: bool
    began: float = field(default=0.0, init=False)

    def __call__(self) -> None:
        self.began = time.monotonic()
        self.saved_before = self._saved()
        work_on([self.attempt], self.needs_gpu)

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """submitit calls this shortly before the time limit, and requeues what it returns."""
        has_had_its_time = self.began and time.monotonic() - self.began > 30 * self.minutes
        if has_had_its_time and not self.attempt.is_finished and self._saved() == self.saved_before:
            raise GuessWhatError(f"it reached no checkpoint in {self.minutes} minutes; raise launch.time")
        return submitit.helpers.DelayedSubmission(SlurmJob(self.attempt, self.minutes, self.needs_gpu))

    def _saved(self) -> set[int]:
        return {
            file.stat().st_mtime_ns for file in (self.attempt.folder / CHECKPOINTS).rglob("*.safetensors")
        }


class SlurmExecutor:
    def __init__(self, params: Params, at_once: int | None) -> None:
        self.params = params
        self.at_once = at_once
        self.earlier = sbatch.submissions(project_store())  # the jobs that other commands left in the queue
        self.progress: dict[Job, Progress] = {}
        self.taken: list[Attempt] = []  # and not yet submitted
        self.going: list[Progress] = []
        self.began = time.monotonic()
        self.asked = self.refused = -math.inf
        self.said: set[str] = set()
        self.hopeless: dict[str, float] = {}  # by Slurm's job, since when it seems that it can never start

    def offer(self, attempt: Attempt, progress: Progress) -> bool:
        self.progress[attempt.job] = progress
        earlier = self.earlier.pop(attempt.origin.key, None)
        if earlier and not earlier.state.can_never_start:
            log.info("Found %s as job %s", attempt.job.name, earlier.state.id)
            progress.slurm_job = earlier.state.id
            self.going.append(progress)
            return True
        if earlier:
            sbatch.cancel([earlier.state.id])
        has_room = not self.at_once or len(self.going) + len(self.taken) < self.at_once
        if has_room:
            self.taken.append(attempt)
        return has_room

    def tries_again(self, attempt: Attempt, count: int) -> bool:
        is_hopeless = self.progress[attempt.job].slurm_job in self.hopeless
        return not attempt.failure and not is_hopeless and count <= _RETRIES

    def _is_due(self, since: float) -> bool:
        """Long work asks Slurm less often."""
        now = time.monotonic()
        return now - since >= min(30, 1 + (now - self.began) / 120)

    def _cpus(self, attempt: Attempt) -> int:
        launch = self.params.launch
        return int(str(launch.flags.get("cpus-per-task") or launch.cpus or attempt.recipe.threads or _CPUS))

    def start(self) -> None:
        while self.taken and self._is_due(self.refused):
            cpus = self._cpus(self.taken[0])
            alike = [attempt for attempt in self.taken if self._cpus(attempt) == cpus][:_ARRAY]
            if not self._submit(alike, cpus):
                self.refused = time.monotonic()
                waiting = [self.progress[attempt.job] for attempt in self.taken]
                for progress in waiting:
                    progress.state = "waiting"
                    progress.reason = _AT_LIMIT
                self._say_why(waiting)

    def _submit(self, attempts: list[Attempt], cpus: int) -> bool:
        """Submit as many as the site allows, and return whether it allowed any."""
        launch = self.params.launch
        options = sbatch.options(self.params, cpus)
        attempts = attempts[: sbatch.how_many_fit(len(attempts), options)]
        if not attempts:
            return False
        executor = submitit.SlurmExecutor(paths.at_home(LOGS), max_num_timeout=_REQUEUES)
        executor.update_parameters(
            job_name="guesswhat",
            time=launch.time,
            array_parallelism=_ARRAY,
            signal_delay_s=min(90, 10 * launch.time),
            stderr_to_stdout=True,
            wckey=None,
            setup=[f"export HF_HUB_OFFLINE=1 OMP_NUM_THREADS={cpus}"],
            srun_args=[f"--cpus-per-task={cpus}"] if "cpus-per-task" in options else [],
            additional_parameters={name.replace("-", "_"): value for name, value in options.items()},
        )
        cluster = {name: os.environ[name] for name in _CLUSTER if name in os.environ}
        needs_gpu = bool(self.params.gpus_a_job) and self.params.device != "cpu"
        try:
            with submitit.helpers.clean_env():  # this command may itself be in a job
                os.environ.update(cluster)
                jobs = executor.submit_array([SlurmJob(each, launch.time, needs_gpu) for each in attempts])
        except FailedJobError as error:
            if sbatch.is_too_many(error):  # as when another job has taken the place since we asked
                return self._submit(attempts[: len(attempts) // 2], cpus)
            raise GuessWhatError(
                f"Slurm refused the jobs; see `launch` in params.yaml. {error}".strip()
            ) from error
        for attempt, job in zip(attempts, jobs, strict=True):
            sbatch.record_submission(attempt, job.job_id)
            self.taken.remove(attempt)
            progress = self.progress[attempt.job]
            progress.slurm_job = job.job_id
            progress.reason = ""
            self.going.append(progress)
        log.info("Submitted %d as job %s", len(attempts), jobs[0].job_id.split("_")[0])
        return True

    def _say_why(self, waiting: Iterable[Progress]) -> None:
        """Tell each reason for waiting once."""
        for progress in waiting:
            if progress.reason and progress.reason not in self.said:
                self.said.add(progress.reason)
                log.info("%s is waiting: %s", progress.job.name, progress.reason)

    def ended(self) -> dict[Job, str]:
        if not (self.going and self._is_due(self.asked)):
            return {}
        try:
            queue = sbatch.queue()
        except GuessWhatError as error:
            log.warning("%s; asking again later", error)
            return {}
        finally:
            self.asked = time.monotonic()
        ended = {}
        for progress in self.going:
            number = progress.slurm_job
            queued = queue.get(number)
            if not (queued and queued.can_never_start):
                self.hopeless.pop(number, None)
            if not queued:
                progress.reason = ""
                ended[progress.job] = _KILLED.format(number, LOGS)
                continue
            sbatch.follow(progress, queued)
            if queued.can_never_start and self.asked - self.hopeless.setdefault(number, self.asked) > _GRACE:
                sbatch.cancel([number])
                ended[progress.job] = _NEVER.format(number, queued.reason)
        self.going = [progress for progress in self.going if progress.job not in ended]
        self._say_why(self.going)
        return ended

    def close(self) -> None:
        if self.going:
            log.info("The jobs go on. The same command finds them again; `guesswhat run --cancel` ends them")
