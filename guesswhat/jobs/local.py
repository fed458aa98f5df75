"""Run jobs on this machine's cores, or on its GPUs. The scheduler in make.py drives the `LocalExecutor`.

A job is one piece of work, such as one RL run, and an `Attempt` is a job that is ready to run. A *worker* is
a process that runs one job. The exception is a *captured* RL run, whose steps are replayed as a CUDA graph:
several of those share one worker, because their kernels then overlap on the GPU (see interleave.py).
"""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from guesswhat.config.errors import is_gpu_taken
from guesswhat.config.params import Params
from guesswhat.jobs.attempt import Attempt, work_on
from guesswhat.jobs.memory import CUDA_CONTEXT_BYTES, MAX_JOBS_PER_GPU, Counts, gpu_bytes, total_gpu_bytes
from guesswhat.jobs.processes import hide_gpus, process_context
from guesswhat.jobs.survey import JobProgress
from guesswhat.storage.keys.job import FEATURES, PREPARE, Job

WORKER_CONTEXT = process_context(
    ["torch", "torch._dynamo", "pyarrow.parquet", "pyarrow.compute", "pandas", "tensorboard.summary"]
)
# Torch hands out 32 CUDA streams in rotation, and a captured run takes two. Runs that got the same stream
# would share cuBLAS's workspace, and overwrite each other's products.
_MAX_RUNS_PER_WORKER = 16


class Machine(NamedTuple):
    """What this machine offers to jobs."""

    cores: int
    # The free bytes of each GPU, by the value of CUDA_VISIBLE_DEVICES that selects it. If the setting
    # `device` already names one GPU, as "cuda:2" does, that variable is left alone, and the GPU is listed
    # under "".
    gpus: dict[str, int]


@dataclass
class _Worker:
    attempts: list[Attempt]
    gpu: str | None  # a key of `Machine.gpus`, or None for the CPU
    process: BaseProcess | None = None  # None until it is started


@dataclass
class _Placement:
    """Where a job has run."""

    gpu: str
    most_jobs: int = 0  # the most jobs that were on that GPU at once while this job was, itself included


class LocalExecutor:
    """Runs as many jobs at once as the cores or the GPUs' memory allow. It is an `Executor` of make.py."""

    def __init__(self, params: Params, at_once: int | None, is_quiet: bool = False) -> None:
        """`at_once` is the user's limit on running jobs. With `is_quiet`, jobs print only their warnings."""
        self.params = params
        self.at_once = at_once
        self.is_quiet = is_quiet
        self.workers: list[_Worker] = []
        self.estimated_bytes: dict[Job, int] = {}  # of GPU memory
        self.placements: dict[Job, _Placement] = {}
        self.job_limits: dict[str, int] = {}  # of each GPU that has proved to take fewer jobs than estimated

    @cached_property
    def machine(self) -> Machine:
        """The cores and GPUs. A helper process looks, so that this one loads neither torch nor CUDA."""
        with ProcessPoolExecutor(1, mp_context=WORKER_CONTEXT, initializer=_die_with_parent) as pool:
            return pool.submit(look_at_machine, self.params).result()

    def offer(self, attempt: Attempt, progress: JobProgress) -> bool:
        """Assign the job to a worker if there is room for it, and return whether there was."""
        taken = [other for worker in self.workers for other in worker.attempts]
        if self.at_once and len(taken) >= self.at_once:
            return False
        if self.machine.gpus:
            return self._put_on_gpu(attempt)

        cores = self.machine.cores
        threads = sum(other.recipe.threads or cores for other in [*taken, attempt])  # None means all cores
        # The user's own limit overrides the count of cores, and a job that would be alone always runs.
        if self.at_once or not taken or threads <= cores:
            self.workers.append(_Worker([attempt], gpu=None))
            return True
        return False

    def start(self) -> None:
        """Start the process of each new worker."""
        for worker in self.workers:
            if worker.process is None:
                arguments = (worker.attempts, worker.gpu, self.is_quiet)
                process = WORKER_CONTEXT.Process(target=_run_worker, args=arguments)
                process.start()
                worker.process = process  # only now, since `close` cannot kill a process that never started

    def ended(self) -> dict[Job, str]:
        """Return the jobs that have ended since the last call, each with how it ended."""
        ended: dict[Job, str] = {}
        for worker in self.workers.copy():
            exit_code = worker.process.exitcode if worker.process else None
            if exit_code is not None:
                self.workers.remove(worker)
                for attempt in worker.attempts:
                    ended[attempt.job] = _describe_exit(exit_code)
            elif len(worker.attempts) > 1:
                # Report a failed run now, while the others go on. Take out only one at a time, so that a live
                # worker always keeps a job, and the scheduler waits for its process to end.
                failed = next((attempt for attempt in worker.attempts if attempt.failure), None)
                if failed:
                    worker.attempts.remove(failed)
                    ended[failed.job] = "it failed"
        return ended

    def should_retry(self, attempt: Attempt, tries: int) -> bool:
        """Return whether the job failed because our own other jobs had taken its GPU.

        That happens if the estimate of their memory was too low, or if the GPU admits only one process. The
        GPU is then given fewer jobs from now on. A job that fails alone is not retried, so the retries end.
        """
        placement = self.placements.get(attempt.job)
        if placement is None or placement.most_jobs == 1:
            return False
        if not is_gpu_taken(attempt.failure or ""):
            return False
        limit = placement.most_jobs - 1
        self.job_limits[placement.gpu] = min(limit, self.job_limits.get(placement.gpu, limit))
        return True

    def close(self) -> None:
        """Kill the workers that are still running. Their jobs resume from their checkpoints next time."""
        for worker in self.workers:
            if worker.process:
                worker.process.kill()
                worker.process.join()

    def _put_on_gpu(self, attempt: Attempt) -> bool:
        """Give the job to the least busy GPU that has room for it, and return whether there is such a GPU."""
        if attempt.job not in self.estimated_bytes:
            counts = Counts.of(attempt.inputs[PREPARE], attempt.inputs.get(FEATURES))
            self.estimated_bytes[attempt.job] = gpu_bytes(attempt.job, self.params, counts)
        gpus_with_room = [gpu for gpu in self.machine.gpus if self._fits(attempt, gpu)]
        if not gpus_with_room:
            return False
        gpu = min(gpus_with_room, key=lambda gpu: len(self._jobs_on(gpu)))

        worker = self._worker_to_join(attempt, gpu)
        if worker:
            worker.attempts.append(attempt)
        else:
            self.workers.append(_Worker([attempt], gpu))

        # Note how crowded the GPU has become, for `should_retry`. A job that is retried starts a new count.
        self.placements[attempt.job] = _Placement(gpu)
        jobs = self._jobs_on(gpu)
        for job in jobs:
            placement = self.placements[job]
            placement.most_jobs = max(placement.most_jobs, len(jobs))
        return True

    def _fits(self, attempt: Attempt, gpu: str) -> bool:
        """Return whether this GPU has room for the job, beside the jobs that it has already."""
        free_bytes = self.machine.gpus[gpu]
        jobs = self._jobs_on(gpu)
        # The largest GPU takes any job while it is idle. Otherwise a job whose estimate is too large for
        # every GPU would wait for ever.
        if not jobs and free_bytes == max(self.machine.gpus.values()):
            return True
        if len(jobs) >= self.job_limits.get(gpu, self.at_once or MAX_JOBS_PER_GPU):
            return False

        processes = sum(worker.gpu == gpu for worker in self.workers)
        if not self._worker_to_join(attempt, gpu):
            processes += 1
        job_bytes = [self.estimated_bytes[job] for job in [*jobs, attempt.job]]
        needed_bytes = total_gpu_bytes(job_bytes, processes, last_is_captured=attempt.recipe.is_captured)
        return needed_bytes <= free_bytes

    def _jobs_on(self, gpu: str) -> list[Job]:
        jobs = []
        for worker in self.workers:
            if worker.gpu == gpu:
                jobs += [attempt.job for attempt in worker.attempts]
        return jobs

    def _worker_to_join(self, attempt: Attempt, gpu: str) -> _Worker | None:
        """Return a worker on this GPU that the job can share, if there is one.

        Only captured runs share a worker, and they must join it before its process starts.
        """
        if not attempt.recipe.is_captured:
            return None
        for worker in self.workers:
            is_open = worker.process is None and len(worker.attempts) < _MAX_RUNS_PER_WORKER
            if worker.gpu == gpu and is_open and all(other.recipe.is_captured for other in worker.attempts):
                return worker
        return None


def _describe_exit(exit_code: int) -> str:
    """Put a process's exit code into words. A negative code is the number of the signal that ended it."""
    if exit_code == -signal.SIGKILL:
        return "its process was killed, perhaps for lack of memory"
    if exit_code < 0:
        return f"its process ended with {signal.Signals(-exit_code).name}"
    return f"its process ended with the status {exit_code}"


# The functions below run in child processes.


def look_at_machine(params: Params) -> Machine:
    """Count the cores, and measure the free memory of each usable GPU that the settings allow."""
    import torch

    from guesswhat.device import gpu_problem, pick_device

    device = pick_device(params.device, params.is_large)
    cores = torch.get_num_threads()
    if device.type != "cuda":
        return Machine(cores, gpus={})

    # Find the name that `Machine.gpus` uses for each of torch's GPU indices.
    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if device.index is not None:
        names = {device.index: ""}
    elif visible:
        names = dict(enumerate(visible.split(",")[:count]))
    else:
        names = {index: str(index) for index in range(count)}

    gpus = {}
    for index, name in names.items():
        if not gpu_problem(index):
            free_bytes, _ = torch.cuda.mem_get_info(index)
            gpus[name] = (
                free_bytes + CUDA_CONTEXT_BYTES
            )  # this process's own CUDA context is freed when it ends
    return Machine(cores, gpus)


def _run_worker(attempts: list[Attempt], gpu: str | None, is_quiet: bool) -> None:
    """Set up a worker's new process, and do its jobs."""
    _die_with_parent()
    # Without this, each full garbage collection would walk all the objects of the preloaded torch, and so
    # copy the memory pages that this process shares with the fork server.
    gc.freeze()
    logging.disable(logging.INFO if is_quiet else logging.NOTSET)
    # Processes that a job starts itself, as a data loader does, should start as they do in any other program.
    multiprocessing.set_start_method(None, force=True)
    if gpu is None:
        hide_gpus()
    elif gpu != "":
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    work_on(attempts, needs_gpu=gpu is not None)


def _die_with_parent() -> None:
    """Make this child process end when the command does, even if the command is killed and cannot clean up.

    The child ignores Ctrl-C, which reaches every process of a terminal: the command answers it, and kills its
    workers, so that none of them prints a traceback.
    """

    def wait_and_die() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os.kill(os.getpid(), signal.SIGKILL)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_and_die, daemon=True).start()
