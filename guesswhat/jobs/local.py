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
# Torch has a pool of 32 CUDA streams, which it hands out in rotation, and a captured run takes two. With
# more than 16 runs, two would get the same stream. They would then share cuBLAS's scratch memory, and
# corrupt each other's matrix products.
_MAX_RUNS_PER_WORKER = 16


class Machine(NamedTuple):
    """What this machine offers to jobs."""

    cores: int
    # The free bytes of each GPU. A GPU's name here is the value of CUDA_VISIBLE_DEVICES that selects it. If
    # the setting `device` already picks a GPU, as "cuda:2" does, workers must leave that variable alone, and
    # the GPU's name is the empty string.
    gpus: dict[str, int]


@dataclass
class _Worker:
    """One process, and the jobs that it runs."""

    attempts: list[Attempt]
    gpu: str | None  # a key of `Machine.gpus`, or None for the CPU
    process: BaseProcess | None = None  # None until it is started


@dataclass
class _Placement:
    """The GPU that a job was given, and how crowded that GPU became."""

    gpu: str
    most_jobs: int = 0  # the peak number of jobs on the GPU while this job ran, counting this job


class LocalExecutor:
    """Runs as many jobs at once as the cores or the GPUs' memory allow. Implements make.py's `Executor`."""

    def __init__(self, params: Params, at_once: int | None, is_quiet: bool = False) -> None:
        """`at_once` is the user's limit on running jobs. With `is_quiet`, jobs print only their warnings."""
        self.params = params
        self.at_once = at_once
        self.is_quiet = is_quiet
        self.workers: list[_Worker] = []
        self.estimated_bytes: dict[Job, int] = {}  # the GPU memory that each job is expected to take
        self.placements: dict[Job, _Placement] = {}
        # The most jobs that a GPU may hold. `should_retry` sets this when a job fails on a crowded GPU.
        self.job_limits: dict[str, int] = {}

    @cached_property
    def machine(self) -> Machine:
        """The cores and GPUs. A child process finds them, so the scheduler never loads torch or CUDA."""
        with ProcessPoolExecutor(1, mp_context=WORKER_CONTEXT, initializer=_die_with_parent) as pool:
            return pool.submit(look_at_machine, self.params).result()

    def offer(self, attempt: Attempt, progress: JobProgress) -> bool:
        """Assign the job to a worker if there is room for it, and return whether there was."""
        assigned = [other for worker in self.workers for other in worker.attempts]
        if self.at_once and len(assigned) >= self.at_once:
            return False
        if self.machine.gpus:
            return self._put_on_gpu(attempt)

        cores = self.machine.cores
        # A job whose `threads` is None uses all the cores.
        threads = sum(other.recipe.threads or cores for other in [*assigned, attempt])
        # The user's own limit overrides the count of cores, and a job that would be alone always runs.
        if self.at_once or not assigned or threads <= cores:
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
                # The worker is still running. Report a run of it that has failed, without waiting for the
                # others. Remove only one run in each call, so that the worker is never left with none: the
                # scheduler would then stop waiting for its process.
                failed = next((attempt for attempt in worker.attempts if attempt.failure), None)
                if failed:
                    worker.attempts.remove(failed)
                    ended[failed.job] = "it failed"
        return ended

    def should_retry(self, attempt: Attempt, tries: int) -> bool:
        """Return whether to retry the job, which is so if it failed because our other jobs filled its GPU.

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
        # The GPU with the most memory takes any job while it is idle. Otherwise a job whose estimate is too
        # large for every GPU would wait for ever.
        if not jobs and free_bytes == max(self.machine.gpus.values()):
            return True
        job_limit = self.job_limits.get(gpu, self.at_once or MAX_JOBS_PER_GPU)
        if len(jobs) >= job_limit:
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

    device = pick_device(params.device, params.has_large_models)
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
            # This process's own CUDA context will be freed before any job starts, so count it as free.
            gpus[name] = free_bytes + CUDA_CONTEXT_BYTES
    return Machine(cores, gpus)


def _run_worker(attempts: list[Attempt], gpu: str | None, is_quiet: bool) -> None:
    """Set up a worker's new process, and do its jobs."""
    _die_with_parent()
    # Exempt the existing objects from garbage collection. Each full collection would otherwise touch all the
    # objects of the preloaded torch, and trigger copy-on-write of the pages shared with the fork server.
    gc.freeze()
    logging.disable(logging.INFO if is_quiet else logging.NOTSET)
    # This process has inherited the start method "forkserver". Reset it, so that the processes which a job
    # starts itself, such as a data loader's workers, use the platform's default.
    multiprocessing.set_start_method(None, force=True)
    if gpu is None:
        hide_gpus()
    elif gpu != "":  # the empty name means that the setting `device` picks the GPU
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    work_on(attempts, needs_gpu=gpu is not None)


def _die_with_parent() -> None:
    """Make this child process end when its parent does, even if the parent is killed and cannot clean up.

    The child also ignores Ctrl-C, which a terminal sends to all its processes. The parent handles Ctrl-C by
    killing its workers, so that none of them prints a traceback.
    """

    def wait_and_die() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os.kill(os.getpid(), signal.SIGKILL)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_and_die, daemon=True).start()
