"""Run jobs on a Slurm cluster, through submitit. They go on when the launcher is closed."""

import logging
import math
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import submitit
from submitit.core.utils import FailedJobError

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.config.settings import DETECTIONS
from guesswhat.jobs import sbatch
from guesswhat.jobs.entries import Entries, Entry, follow, load_entries, save_entries
from guesswhat.jobs.progress import FINISHED
from guesswhat.jobs.sbatch import Queued, cancel, queue
from guesswhat.jobs.tasks import ON_PICTURES
from guesswhat.jobs.worker import work_on

log = logging.getLogger("guesswhat")

LOGS = paths.LAUNCH / "slurm"
_CLUSTER = "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS"  # `clean_env` drops these too
_REQUEUES, _ARRAY, _CPUS = 100, 1000, 4  # Slurm's default MaxArraySize allows 1,001 jobs in an array
_RETRIES = 2  # of a job that was killed
_GRACE = 10  # seconds. The first reason that Slurm gives for a waiting job is often not the exact one
_AT_LIMIT = "the site's limit on submitted jobs"
_KILLED = "job {0} was killed or could not start; see {1}/{0}_0_log.out"
_NEVER = "job {0} can never start, and is cancelled. Slurm's reason is {1}; see `launch` in params.yaml"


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
    def __init__(self, params: Params, jobs: int | None, entries: Entries) -> None:
        self.params, self.jobs, self.entries = params, jobs, entries
        self.added: list[Entry] = []  # and not yet submitted
        self.has_fetched = False
        self.going: Entries = {}
        self.began, self.asked, self.refused = time.monotonic(), -math.inf, -math.inf
        self.said: set[str] = set()
        self.hopeless: dict[str, float] = {}  # by job, since when it has looked as if it can never start
        jobs_there = queue()
        earlier = {name: own for name, own in load_entries().items() if own.job in jobs_there}
        self.earlier = {
            name: own
            for name, own in earlier.items()
            if name in entries and not jobs_there[own.job].can_never_start
        }
        cancel(own.job for name, own in earlier.items() if name not in self.earlier)
        for name, own in self.earlier.items():
            entries[name].job, entries[name].folder = own.job, own.folder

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
        return not self.jobs or len(self.going) + len(self.added) < self.jobs

    def add(self, entry: Entry) -> None:
        if entry.task in ON_PICTURES and not self.has_fetched:
            fetch(self.params)
            self.has_fetched = True
        self.added.append(entry)

    def tries_again(self, entry: Entry, failure: str | None, attempts: int) -> bool:
        return not failure and entry.job not in self.hopeless and attempts <= _RETRIES

    def _is_due(self, since: float) -> bool:
        """Long work asks Slurm less often."""
        return (now := time.monotonic()) - since >= min(30, 1 + (now - self.began) / 120)

    def _cpus(self, entry: Entry) -> int:
        launch = self.params.launch
        return int(str(launch.flags.get("cpus-per-task") or launch.cpus or entry.threads or _CPUS))

    def start(self) -> None:
        while self.added and self._is_due(self.refused):
            cpus = self._cpus(self.added[0])
            alike = [entry for entry in self.added if self._cpus(entry) == cpus][:_ARRAY]
            if not self._submit(alike, cpus):
                self.refused = time.monotonic()
                for entry in self.added:
                    entry.state, entry.reason = "waiting", _AT_LIMIT
                self._say_why(self.added)

    def _submit(self, entries: list[Entry], cpus: int) -> bool:
        """Submit as many as the site allows, and return whether it allowed any."""
        launch, options = self.params.launch, sbatch.options(self.params, cpus)
        if not (entries := entries[: sbatch.how_many_fit(len(entries), options)]):
            return False
        executor = submitit.SlurmExecutor(LOGS, max_num_timeout=_REQUEUES)
        executor.update_parameters(
            job_name="guesswhat",
            time=launch.time,
            array_parallelism=_ARRAY,
            signal_delay_s=min(90, 10 * launch.time),
            stderr_to_stdout=True,
            wckey=None,
            setup=[f"export HF_HUB_OFFLINE=1 OMP_NUM_THREADS={cpus}"],
            srun_args=[f"--cpus-per-task={cpus}"] * ("cpus-per-task" in options),
            additional_parameters={name.replace("-", "_"): value for name, value in options.items()},
        )
        cluster = {name: os.environ[name] for name in _CLUSTER if name in os.environ}
        needs_gpu = bool(self.params.gpus_a_job) and self.params.device != "cpu"
        try:
            with submitit.helpers.clean_env():  # the launcher may itself be in a job
                os.environ.update(cluster)
                jobs = executor.submit_array([SlurmJob(each, launch.time, needs_gpu) for each in entries])
        except FailedJobError as error:
            if sbatch.is_too_many(error):  # as when another job has taken the place since we asked
                return self._submit(entries[: len(entries) // 2], cpus)
            raise GuessWhatError(
                f"Slurm refused the jobs; see `launch` in params.yaml. {error}".strip()
            ) from error
        for entry, job in zip(entries, jobs, strict=True):
            self.added.remove(entry)
            self.going[entry.task.name], entry.job, entry.reason = entry, job.job_id, ""
        save_entries(self.entries)
        log.info("Submitted %d as job %s", len(entries), jobs[0].job_id.split("_")[0])
        return True

    def _say_why(self, entries: Iterable[Entry]) -> None:
        """Tell each reason for waiting once."""
        for entry in entries:
            if entry.reason and entry.reason not in self.said:
                self.said.add(entry.reason)
                log.info("%s is waiting: %s", entry.task.name, entry.reason)

    def ended(self) -> dict[str, str]:
        if not (self.going and self._is_due(self.asked)):
            return {}
        try:
            jobs = queue()
        except GuessWhatError as error:
            log.warning("%s; asking again later", error)
            return {}
        finally:
            self.asked = time.monotonic()
        follow(self.going, jobs)
        ended = {}
        for name, entry in self.going.items():
            if not (job := jobs.get(entry.job)):
                ended[name], entry.reason = _KILLED.format(entry.job, LOGS), ""
                self.hopeless.pop(entry.job, None)
            elif not job.can_never_start:
                self.hopeless.pop(entry.job, None)
            elif self.asked - self.hopeless.setdefault(entry.job, self.asked) > _GRACE:
                cancel([entry.job])
                ended[name] = _NEVER.format(entry.job, job.reason)
        self.going = {name: entry for name, entry in self.going.items() if name not in ended}
        self._say_why(self.going.values())
        return ended

    def close(self) -> None:
        if self.going:
            log.info(
                "The jobs go on. `guesswhat run` finds them again, and `guesswhat run --cancel` ends them"
            )


def fetch(params: Params) -> None:
    """Fetch what the stages on pictures would, so that a node needs no network. Call it after `prepare`."""
    if not params.reads_pictures:
        return
    # These take seconds to import.
    from guesswhat.data.games.table import read_pictures
    from guesswhat.data.images.backbones import load_backbone
    from guesswhat.data.images.detector import load_detector
    from guesswhat.data.sources.refetch import restore_pictures

    restore_pictures(params, read_pictures(paths.GAMES))
    # The weights go to Hugging Face's or torch's cache, in the home folder.
    if params.features.backbone != DETECTIONS:
        load_backbone(params.features)
    if params.features.backbone == DETECTIONS or params.detector_in_use:
        load_detector(params.features.detector)


def live_jobs(entries: Entries) -> dict[str, Queued]:
    known = {entry.job for entry in entries.values() if entry.job and entry.state != "done"}
    return {job: state for job, state in queue().items() if job in known} if known else {}
