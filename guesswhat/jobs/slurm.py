"""Run jobs on a Slurm cluster, through submitit. They go on when the launcher is closed."""

import logging
import os
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import submitit
from submitit.core.utils import FailedJobError

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.jobs.entries import Entries, Entry, follow, load_entries, save_entries
from guesswhat.jobs.progress import FINISHED
from guesswhat.jobs.worker import work_on

log = logging.getLogger("guesswhat")

LOGS = paths.LAUNCH / "slurm"
_CLUSTER = "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS"  # `clean_env` drops these too
_REQUEUES, _ARRAY, _CPUS = 100, 1000, 4  # Slurm's default MaxArraySize allows 1,001 jobs in an array


@dataclass
class SlurmJob:
    """What submitit runs on the node."""

    entry: Entry
    minutes: int
    needs_gpu: bool
    began: float = field(default=0.0, init=False)

    def __call__(self) -> None:
        self.began, self.saved = time.monotonic(), self._saved()
        work_on([self.entry], self.needs_gpu)

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """submitit calls this shortly before the time limit, and requeues what it returns."""
        if self.began and time.monotonic() - self.began > 30 * self.minutes and self._saved() == self.saved:
            raise GuessWhatError(f"it reached no checkpoint in {self.minutes} minutes; raise launch.time")
        return submitit.helpers.DelayedSubmission(SlurmJob(self.entry, self.minutes, self.needs_gpu))

    def _saved(self) -> set[int]:
        folder = Path(self.entry.folder)
        files = *folder.glob("checkpoints/*/*.safetensors"), *folder.glob(FINISHED)
        return {file.stat().st_mtime_ns for file in files}


class SlurmExecutor:
    retries = 2

    def __init__(self, params: Params, jobs: int | None, entries: Entries) -> None:
        self.params, self.jobs, self.entries = params, jobs, entries
        self.added: list[Entry] = []
        self.going: Entries = {}
        self.queue, self.began, self.asked = queue(), time.monotonic(), 0.0
        self.earlier = {name: own for name, own in load_entries().items() if own.job in self.queue}
        cancel(own.job for name, own in self.earlier.items() if name not in entries)  # the project lacks them
        for name in self.earlier.keys() & entries.keys():
            entries[name].job, entries[name].folder = self.earlier[name].job, self.earlier[name].folder

    def resumes(self, entry: Entry) -> bool:
        name = entry.task.name
        if (earlier := self.earlier.pop(name, None)) and earlier.folder == entry.folder:
            log.info("Found %s as job %s", name, earlier.job)
            self.going[name], entry.job = entry, earlier.job
        elif earlier:
            log.info("Cancelling job %s, which is %s with other settings or code", earlier.job, name)
            cancel([earlier.job])
        return name in self.going

    def has_room(self, entry: Entry) -> bool:
        return True  # Slurm has the queue

    def add(self, entry: Entry) -> None:
        if entry.task.stage == "features":
            fetch(self.params)
        self.added.append(entry)

    def start(self) -> None:
        arrays = defaultdict(list)
        for entry in self.added:
            arrays[self.params.launch.cpus or entry.threads or _CPUS].append(entry)
        self.added = []
        for cpus, entries in arrays.items():
            for first in range(0, len(entries), _ARRAY):
                self._submit(entries[first : first + _ARRAY], cpus)

    def _submit(self, entries: list[Entry], cpus: int) -> None:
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
                jobs = executor.submit_array([SlurmJob(each, launch.time, needs_gpu) for each in entries])
        except FailedJobError as error:
            raise GuessWhatError(
                f"Slurm refused the jobs; see `launch` in params.yaml. {error}".strip()
            ) from error
        for entry, job in zip(entries, jobs, strict=True):
            self.going[entry.task.name], entry.job = entry, job.job_id
        save_entries(self.entries)
        log.info("Submitted %d as job %s", len(entries), jobs[0].job_id.split("_")[0])

    def ended(self) -> dict[str, str]:
        now = time.monotonic()
        pause = min(30, 1 + (now - self.began) / 120)  # long work asks less often
        if not self.going or now - self.asked < pause:
            return {}
        try:
            self.asked, self.queue = now, queue()
        except GuessWhatError as error:
            log.warning("%s; asking again later", error)
            self.asked = now
            return {}
        follow(self.going, self.queue)
        over = [name for name, entry in self.going.items() if entry.job not in self.queue]
        how = "job {0} was killed or could not start; see {1}/{0}_0_log.out"
        return {name: how.format(self.going.pop(name).job, LOGS) for name in over}

    def close(self) -> None:
        if self.going:
            log.info(
                "The jobs go on. `guesswhat run` finds them again, and `guesswhat run --cancel` ends them"
            )


def fetch(params: Params) -> None:
    """Fetch what the `features` stage would, so that a node needs no network. Call it after `prepare`."""
    if params.features.backbone == "none":
        return
    # These take seconds to import.
    from guesswhat.data.games.table import read_pictures
    from guesswhat.data.images.backbones import load_backbone
    from guesswhat.data.sources.refetch import restore_pictures
    from guesswhat.data.sources.source import Source

    restore_pictures(params, Path(Source.load(paths.ACQUIRED).folder), read_pictures(paths.GAMES))
    load_backbone(params.features)  # the weights go to Hugging Face's or torch's cache, in the home folder


def live_jobs(entries: Entries) -> dict[str, str]:
    known = {entry.job for entry in entries.values() if entry.job and entry.state != "done"}
    return {job: state for job, state in queue().items() if job in known} if known else {}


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
