"""Run jobs on a Slurm cluster, through submitit. They go on when the launcher is closed."""

import logging
import os
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import submitit
from submitit.core.utils import FailedJobError

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from stages.common.progress import FINISHED, Progress
from stages.common.tasks import Task
from stages.launcher.board import Board, Entry
from stages.launcher.job import work_on
from stages.launcher.plan import threads_of

log = logging.getLogger("guesswhat")

LOGS = paths.LAUNCH / "slurm"
_CLUSTER = "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS"  # `clean_env` drops these too
_REQUEUES, _ARRAY, _CPUS = 100, 1000, 4  # Slurm's default MaxArraySize allows 1,001 jobs in an array


@dataclass
class SlurmJob:
    """What submitit runs on the node."""

    progress: Progress
    minutes: int
    needs_gpu: bool
    began: float = field(default=0.0, init=False)

    def __call__(self) -> None:
        self.began, self.saved = time.monotonic(), self._saved()
        work_on([self.progress], self.needs_gpu)

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """submitit calls this shortly before the time limit, and requeues what it returns."""
        if self.began and time.monotonic() - self.began > 30 * self.minutes and self._saved() == self.saved:
            raise GuessWhatError(f"it reached no checkpoint in {self.minutes} minutes; raise launch.time")
        return submitit.helpers.DelayedSubmission(SlurmJob(self.progress, self.minutes, self.needs_gpu))

    def _saved(self) -> set[int]:
        files = *self.progress.checkpoints.glob("*/*.safetensors"), *self.progress.folder.glob(FINISHED)
        return {file.stat().st_mtime_ns for file in files}


class SlurmExecutor:
    retries = 2

    def __init__(self, params: Params, jobs: int | None, board: Board) -> None:
        self.params, self.jobs, self.board = params, jobs, board
        self.added: list[Progress] = []
        self.going: dict[Task, Entry] = {}
        self.queue, self.began = queue(), time.monotonic()
        cancel(board.dropped_jobs & self.queue.keys())

    def resumes(self, progress: Progress) -> bool:
        entry = self.board[progress.task]
        if entry.job in self.queue and entry.folder == str(progress.folder):
            log.info("Found %s as job %s", progress.task.name, entry.job)
            self.going[progress.task] = entry
        elif entry.job in self.queue:
            log.info(
                "Cancelling job %s, which is %s with other settings or code", entry.job, progress.task.name
            )
            cancel([entry.job])
        return progress.task in self.going

    def has_room(self, task: Task) -> bool:
        return True  # Slurm has the queue

    def add(self, progress: Progress) -> None:
        self.added.append(progress)

    def start(self) -> None:
        arrays = defaultdict(list)
        for progress in self.added:
            arrays[self.params.launch.cpus or threads_of(progress.task, self.params) or _CPUS].append(
                progress
            )
        self.added = []
        for cpus, tasks in arrays.items():
            for first in range(0, len(tasks), _ARRAY):
                self._submit(tasks[first : first + _ARRAY], cpus)

    def _submit(self, tasks: list[Progress], cpus: int) -> None:
        launch, gpus = self.params.launch, self.params.gpus_a_job
        executor = submitit.SlurmExecutor(LOGS, max_num_timeout=_REQUEUES)
        executor.update_parameters(
            job_name="guesswhat",
            partition=launch.partition,
            account=launch.account,
            time=launch.time,
            mem=launch.memory,
            cpus_per_task=cpus,
            gres=f"gpu:{gpus}" if gpus else None,
            array_parallelism=self.jobs or _ARRAY,
            signal_delay_s=min(90, 10 * launch.time),
            stderr_to_stdout=True,
            wckey=None,
            setup=[f"export HF_HUB_OFFLINE=1 OMP_NUM_THREADS={cpus}"],
            srun_args=[f"--cpus-per-task={cpus}"],
            additional_parameters={"requeue": True} | (launch.options or {}),
        )
        cluster = {name: os.environ[name] for name in _CLUSTER if name in os.environ}
        needs_gpu = bool(gpus) and self.params.device != "cpu"
        try:
            with submitit.helpers.clean_env():  # the launcher may itself be in a job
                os.environ.update(cluster)
                jobs = executor.submit_array([SlurmJob(each, launch.time, needs_gpu) for each in tasks])
        except FailedJobError as error:
            raise GuessWhatError(
                f"Slurm refused the jobs; see `launch` in params.yaml. {error}".strip()
            ) from error
        for progress, job in zip(tasks, jobs, strict=True):
            self.going[progress.task] = entry = self.board[progress.task]
            entry.job = job.job_id
        self.board.save()
        log.info("Submitted %d as job %s", len(tasks), jobs[0].job_id.split("_")[0])

    def wait(self) -> dict[Task, str]:
        time.sleep(min(30, 1 + (time.monotonic() - self.began) / 120))  # long work asks Slurm less often
        try:
            self.queue = queue()
        except GuessWhatError as error:
            log.warning("%s; asking again later", error)
            return {}
        ended = {
            task: self.going.pop(task).job
            for task, entry in list(self.going.items())
            if entry.job not in self.queue
        }
        self.board.follow(self.queue)
        return {
            task: f"job {job} was killed or could not start; see {LOGS}/{job}_0_log.out"
            for task, job in ended.items()
        }

    def close(self) -> None:
        if self.going:
            log.info(
                "The jobs go on. `guesswhat run` finds them again, and `guesswhat run --cancel` ends them"
            )


def queue() -> dict[str, str]:
    """Return the state of each of this user's jobs. submitit would ask `sacct`, which many clusters lack."""
    lines = _slurm("squeue", "--me", "--all", "--array", "--noheader", "--format=%i %T").splitlines()
    return dict(line.split(maxsplit=1) for line in lines)


def cancel(jobs: Iterable[str]) -> None:
    if jobs := list(jobs):
        _slurm("scancel", *jobs)


def _slurm(*command: str) -> str:
    if not shutil.which(command[0]):
        raise GuessWhatError(f"launch.executor: slurm needs `{command[0]}` on PATH; run this on a login node")
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise GuessWhatError(f"`{command[0]}` failed: {done.stderr.strip()}")
    return done.stdout
