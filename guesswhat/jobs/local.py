"""Run jobs on this machine's cores, or on its GPUs."""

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
from guesswhat.jobs.attempt import Attempt, Progress, work_on
from guesswhat.jobs.memory import CONTEXT, JOBS_A_GPU, Counts, card_bytes, gpu_bytes
from guesswhat.jobs.processes import hide_gpus, process_context
from guesswhat.storage.keys.job import FEATURES, PREPARE, Job

_PROCESSES = process_context(
    ["torch", "torch._dynamo", "pyarrow.parquet", "pyarrow.compute", "pandas", "tensorboard.summary"]
)
# Torch hands out 32 streams in rotation, and a captured run takes two. Runs that got the same stream would
# share cuBLAS's workspace, and overwrite each other's products.
_RUNS_A_PROCESS = 16


class Machine(NamedTuple):
    cores: int
    gpus: dict[str, int]  # free bytes, by value of CUDA_VISIBLE_DEVICES; "" is the one that `device` names


@dataclass
class _Worker:
    attempts: list[Attempt]
    gpu: str | None
    process: BaseProcess | None = None


class LocalExecutor:
    def __init__(self, params: Params, at_once: int | None, is_quiet: bool = False) -> None:
        """If it `is_quiet`, the jobs print only their warnings."""
        self.params = params
        self.at_once = at_once
        self.is_quiet = is_quiet
        self.workers: list[_Worker] = []
        self.gpu_bytes: dict[Job, int] = {}
        self.crowding: dict[Job, tuple[str, int]] = {}  # each job's GPU, and the most jobs that were on it
        self.limits: dict[str, int] = {}  # by GPU, once it has proved to take fewer jobs than expected

    @cached_property
    def machine(self) -> Machine:
        with ProcessPoolExecutor(1, _PROCESSES, _tie_to_parent) as pool:
            return pool.submit(_look_at_machine, self.params).result()

    def offer(self, attempt: Attempt, progress: Progress) -> bool:
        running = [each for worker in self.workers for each in worker.attempts]
        if self.at_once and len(running) >= self.at_once:
            return False
        if self.machine.gpus:
            return self._put_on_gpu(attempt)
        cores = self.machine.cores
        threads = sum(each.recipe.threads or cores for each in (*running, attempt))
        has_room = bool(self.at_once) or not running or threads <= cores
        if has_room:
            self.workers.append(_Worker([attempt], None))
        return has_room

    def _put_on_gpu(self, attempt: Attempt) -> bool:
        """Give the job to the least busy GPU whose memory takes it, and return whether there is one."""
        if attempt.job not in self.gpu_bytes:
            counts = Counts.of(attempt.inputs[PREPARE], attempt.inputs.get(FEATURES))
            self.gpu_bytes[attempt.job] = gpu_bytes(attempt.job, self.params, counts)
        fitting = [gpu for gpu in self.machine.gpus if self._fits(attempt, gpu)]
        if not fitting:
            return False
        gpu = min(fitting, key=lambda gpu: len(self._jobs_on(gpu)))
        worker = self._worker_to_join(attempt, gpu)
        if worker:
            worker.attempts.append(attempt)
        else:
            self.workers.append(_Worker([attempt], gpu))
        self.crowding.pop(attempt.job, None)
        there = self._jobs_on(gpu)
        for job in there:
            self.crowding[job] = gpu, max(len(there), self.crowding.get(job, (gpu, 0))[1])
        return True

    def _fits(self, attempt: Attempt, gpu: str) -> bool:
        """The GPU with the most free memory takes any job that would be alone on it."""
        free = self.machine.gpus
        there = self._jobs_on(gpu)
        if not there and free[gpu] == max(free.values()):
            return True
        processes = sum(worker.gpu == gpu for worker in self.workers)
        if not self._worker_to_join(attempt, gpu):
            processes += 1
        sizes = [self.gpu_bytes[job] for job in (*there, attempt.job)]
        needed = card_bytes(sizes, processes, attempt.recipe.is_captured)
        return len(there) < self.limits.get(gpu, self.at_once or JOBS_A_GPU) and needed <= free[gpu]

    def _jobs_on(self, gpu: str) -> list[Job]:
        return [each.job for worker in self.workers if worker.gpu == gpu for each in worker.attempts]

    def _worker_to_join(self, attempt: Attempt, gpu: str) -> _Worker | None:
        """Processes would only take turns on a GPU. In one process, the kernels of captured runs overlap."""
        for worker in self.workers:
            can_join = worker.gpu == gpu and not worker.process and len(worker.attempts) < _RUNS_A_PROCESS
            if can_join and all(each.recipe.is_captured for each in (*worker.attempts, attempt)):
                return worker
        return None

    def tries_again(self, attempt: Attempt, count: int) -> bool:
        """If our own jobs left it no room on its GPU, or that is in exclusive mode, it waits for them."""
        gpu, jobs = self.crowding.get(attempt.job, ("", 0))
        if not (jobs > 1 and is_gpu_taken(attempt.failure or "")):
            return False
        self.limits[gpu] = min(jobs - 1, self.limits.get(gpu, jobs))
        return True

    def start(self) -> None:
        for worker in self.workers:
            if not worker.process:
                process = _PROCESSES.Process(target=_work, args=(worker.attempts, worker.gpu, self.is_quiet))
                process.start()
                worker.process = process

    def ended(self) -> dict[Job, str]:
        ended: dict[Job, str] = {}
        for worker in self.workers.copy():
            code = worker.process.exitcode if worker.process else None
            if code is not None:
                self.workers.remove(worker)
                ended |= {attempt.job: _how_it_ended(code) for attempt in worker.attempts}
            elif len(worker.attempts) > 1:
                failed = next((attempt for attempt in worker.attempts if attempt.failure), None)
                if failed:  # it is reported now, while the others go on
                    worker.attempts.remove(failed)
                    ended[failed.job] = "it failed"
        return ended

    def close(self) -> None:
        for worker in self.workers:
            if worker.process:
                worker.process.kill()
                worker.process.join()


def _how_it_ended(code: int) -> str:
    if code == -signal.SIGKILL:
        return "its process was killed, perhaps for lack of memory"
    return f"its process ended with {signal.Signals(-code).name if code < 0 else f'the status {code}'}"


def _look_at_machine(params: Params) -> Machine:
    import torch

    from guesswhat.device import gpu_fault, pick_device

    device, cores = pick_device(params.device, params.is_large), torch.get_num_threads()
    if device.type != "cuda":
        return Machine(cores, {})
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else map(str, range(count))
    cards = dict(enumerate(names)) if device.index is None else {device.index: ""}
    usable = (index for index in cards if not gpu_fault(index))
    # This process has taken a context on each card, which ends with it.
    return Machine(cores, {cards[index]: torch.cuda.mem_get_info(index)[0] + CONTEXT for index in usable})


def _tie_to_parent() -> None:
    """End when the command does, even if it is killed. Ctrl-C is the command's business."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os.kill(os.getpid(), signal.SIGKILL)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _work(attempts: list[Attempt], gpu: str | None, is_quiet: bool) -> None:
    _tie_to_parent()
    gc.freeze()  # or each full collection would walk all of torch's objects, and copy their pages
    logging.disable(logging.INFO if is_quiet else logging.NOTSET)
    multiprocessing.set_start_method(None, force=True)  # a job's own workers start as in any other program
    if gpu is None:
        hide_gpus()
    elif gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    work_on(attempts, needs_gpu=gpu is not None)
