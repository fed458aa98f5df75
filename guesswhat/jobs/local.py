"""Run jobs on this machine's cores, or on its GPUs."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from guesswhat.config.params import Params
from guesswhat.jobs.entries import Entry
from guesswhat.jobs.worker import failure_of, work_on

_JOBS_A_GPU = 4

# Each job is a new process, forked from one that has done the slow imports and has never touched a GPU.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["torch", "torch._dynamo", "pyarrow.parquet", "pyarrow.compute", "pandas", "tensorboard.summary"]
)


class Machine(NamedTuple):
    cores: int
    gpus: list[str]  # each a value of CUDA_VISIBLE_DEVICES; empty for the one that `device` names


@dataclass
class _Worker:
    entries: list[Entry]
    gpu: str | None
    process: BaseProcess | None = None


class LocalExecutor:
    retries = 0

    def __init__(self, params: Params, jobs: int | None) -> None:
        self.params, self.jobs = params, jobs
        self.workers: list[_Worker] = []

    @cached_property
    def machine(self) -> Machine:
        with ProcessPoolExecutor(1, _PROCESSES, _tie_to_launcher) as pool:
            return pool.submit(_look_at_machine, self.params.device).result()

    def resumes(self, entry: Entry) -> bool:
        return False  # no worker outlives its launcher

    def has_room(self, entry: Entry) -> bool:
        running = [each for worker in self.workers for each in worker.entries]
        if limit := self.jobs or _JOBS_A_GPU * len(self.machine.gpus):
            return len(running) < limit
        cores = self.machine.cores
        return not running or sum(each.threads or cores for each in (*running, entry)) <= cores

    def add(self, entry: Entry) -> None:
        gpu = min(self.machine.gpus, key=self._load_of, default=None)
        # Processes would only take turns on a GPU. In one process, the kernels of captured runs overlap.
        for worker in self.workers:
            can_join = gpu is not None and worker.gpu == gpu and not worker.process
            if can_join and all(each.captured for each in (*worker.entries, entry)):
                return worker.entries.append(entry)
        self.workers.append(_Worker([entry], gpu))

    def _load_of(self, gpu: str) -> int:
        return sum(len(worker.entries) for worker in self.workers if worker.gpu == gpu)

    def start(self) -> None:
        for worker in self.workers:
            if not worker.process:
                process = _PROCESSES.Process(target=_work, args=(worker.entries, worker.gpu))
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


def _look_at_machine(name: str) -> Machine:
    import torch

    from guesswhat.runtime.device import pick_device

    device, visible = pick_device(name), os.environ.get("CUDA_VISIBLE_DEVICES")
    count = torch.cuda.device_count() if device.type == "cuda" else 0
    gpus = visible.split(",")[:count] if visible else list(map(str, range(count)))
    return Machine(torch.get_num_threads(), gpus if device.index is None or not count else [""])


def _tie_to_launcher() -> None:
    """End when the launcher does, even if it is killed. Ctrl-C is its business."""

    def watch() -> None:
        launcher = multiprocessing.parent_process()
        assert launcher
        launcher.join()
        os.kill(os.getpid(), signal.SIGKILL)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _work(entries: list[Entry], gpu: str | None) -> None:
    _tie_to_launcher()
    multiprocessing.set_start_method(None, force=True)  # a stage's own workers start as they do under DVC
    if gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    work_on(entries)
