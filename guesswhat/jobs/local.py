"""Run jobs on this machine's cores, or on its GPUs."""

import logging
import multiprocessing.forkserver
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
from guesswhat.jobs.entries import Entry
from guesswhat.jobs.memory import CONTEXT, JOBS_A_GPU, card_bytes
from guesswhat.jobs.worker import failure_of, work_on

# Each job is a new process, forked from one that has done the slow imports and has never touched a GPU.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["torch", "torch._dynamo", "pyarrow.parquet", "pyarrow.compute", "pandas", "tensorboard.summary"]
)


class Machine(NamedTuple):
    cores: int
    gpus: dict[str, int]  # free bytes, by value of CUDA_VISIBLE_DEVICES; "" is the one that `device` names


@dataclass
class _Worker:
    entries: list[Entry]
    gpu: str | None
    process: BaseProcess | None = None


class LocalExecutor:
    def __init__(self, params: Params, jobs: int | None, is_quiet: bool = False) -> None:
        """If it `is_quiet`, the jobs print only their warnings."""
        self.params, self.jobs, self.is_quiet = params, jobs, is_quiet
        self.workers: list[_Worker] = []
        self.company: dict[str, tuple[str, int]] = {}  # by stage: its GPU, and the most jobs that were on it
        self.limits: dict[str, int] = {}  # by GPU, once it has proved to take fewer jobs than expected
        multiprocessing.forkserver.ensure_running()  # it imports while DVC is at work on the first stages

    @cached_property
    def machine(self) -> Machine:
        with ProcessPoolExecutor(1, _PROCESSES, _tie_to_launcher) as pool:
            return pool.submit(_look_at_machine, self.params).result()

    def resumes(self, entry: Entry) -> bool:
        return False  # no worker outlives its launcher

    def has_room(self, entry: Entry) -> bool:
        running = [each for worker in self.workers for each in worker.entries]
        if self.jobs and len(running) >= self.jobs:
            return False
        if self.machine.gpus:
            return self._gpu_for(entry) is not None
        cores = self.machine.cores
        return (
            bool(self.jobs)
            or not running
            or sum(each.threads or cores for each in (*running, entry)) <= cores
        )

    def add(self, entry: Entry) -> None:
        gpu = self._gpu_for(entry)
        if not (worker := self._worker_to_join(entry, gpu)):
            self.workers.append(worker := _Worker([], gpu))
        worker.entries.append(entry)
        if gpu is not None:
            self.company.pop(entry.task.name, None)
            for name in (there := [each.task.name for each in self._entries_on(gpu)]):
                self.company[name] = gpu, max(len(there), self.company.get(name, (gpu, 0))[1])

    def _entries_on(self, gpu: str) -> list[Entry]:
        return [entry for worker in self.workers if worker.gpu == gpu for entry in worker.entries]

    def _worker_to_join(self, entry: Entry, gpu: str | None) -> _Worker | None:
        """Processes would only take turns on a GPU. In one process, the kernels of captured runs overlap."""
        for worker in self.workers:
            can_join = gpu is not None and worker.gpu == gpu and not worker.process
            if can_join and all(each.captured for each in (*worker.entries, entry)):
                return worker
        return None

    def _gpu_for(self, entry: Entry) -> str | None:
        """Return the least busy GPU whose memory takes the job. The roomiest takes any job that is alone."""
        gpus = self.machine.gpus

        def fits(gpu: str) -> bool:
            if not (there := self._entries_on(gpu)) and gpus[gpu] == max(gpus.values()):
                return True
            processes = sum(worker.gpu == gpu for worker in self.workers)
            processes += not self._worker_to_join(entry, gpu)
            needed = card_bytes([each.gpu_bytes for each in (*there, entry)], processes, entry.captured)
            return len(there) < self.limits.get(gpu, self.jobs or JOBS_A_GPU) and needed <= gpus[gpu]

        return min(filter(fits, gpus), key=lambda gpu: len(self._entries_on(gpu)), default=None)

    def tries_again(self, entry: Entry, failure: str | None, attempts: int) -> bool:
        """If our own jobs left it no room on its GPU, or that is in exclusive mode, it waits for them."""
        gpu, jobs = self.company.get(entry.task.name, ("", 0))
        if not (jobs > 1 and failure and is_gpu_taken(failure)):
            return False
        self.limits[gpu] = min(jobs - 1, self.limits.get(gpu, jobs))
        return True

    def start(self) -> None:
        for worker in self.workers:
            if not worker.process:
                process = _PROCESSES.Process(target=_work, args=(worker.entries, worker.gpu, self.is_quiet))
                process.start()
                worker.process = process

    def ended(self) -> dict[str, str]:
        ended: dict[str, str] = {}
        for worker in self.workers.copy():
            if worker.process and (code := worker.process.exitcode) is not None:
                self.workers.remove(worker)
                ended |= {entry.task.name: _how_it_ended(code) for entry in worker.entries}
            elif worker.entries[1:] and (failed := next(filter(failure_of, worker.entries), None)):
                worker.entries.remove(failed)  # it is told now, while the others go on
                ended[failed.task.name] = "it failed"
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

    from guesswhat.runtime.device import gpu_fault, pick_device

    device, cores = pick_device(params.device, params.is_large), torch.get_num_threads()
    if device.type != "cuda":
        return Machine(cores, {})
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else map(str, range(count))
    cards = dict(enumerate(names)) if device.index is None else {device.index: ""}
    usable = (index for index in cards if not gpu_fault(index))
    # This process has taken a context on each card, which ends with it.
    return Machine(cores, {cards[index]: torch.cuda.mem_get_info(index)[0] + CONTEXT for index in usable})


def _tie_to_launcher() -> None:
    """End when the launcher does, even if it is killed. Ctrl-C is its business."""

    def watch() -> None:
        launcher = multiprocessing.parent_process()
        assert launcher
        launcher.join()
        os.kill(os.getpid(), signal.SIGKILL)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _work(entries: list[Entry], gpu: str | None, is_quiet: bool) -> None:
    _tie_to_launcher()
    logging.disable(logging.INFO if is_quiet else logging.NOTSET)
    multiprocessing.set_start_method(None, force=True)  # a stage's own workers start as they do under DVC
    if gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    work_on(entries, needs_gpu=gpu is not None)
