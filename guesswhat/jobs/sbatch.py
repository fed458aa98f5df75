"""Slurm's own commands: what a job asks for, how many fit, what is in the queue, and cancelling."""

import logging
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.jobs.attempt import Attempt, Progress
from guesswhat.jobs.survey import Survey
from guesswhat.storage.formats import read_json, write_json
from guesswhat.storage.keys.job import Job
from guesswhat.storage.store import SUBMISSION, Store

log = logging.getLogger(__name__)

# Slurm refuses each of our options beside one of these.
_REPLACED_BY = {
    "mem": ("mem-per-cpu", "mem-per-gpu"),
    "gres": ("gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket"),
    "cpus-per-task": ("cpus-per-gpu",),
    "requeue": ("no-requeue",),
}
# A user's or a group's limit on submitted jobs, the cluster's MaxJobCount, and its MaxArraySize.
_TOO_MANY = re.compile(r"(Max|Grp)Submit|temporarily un|Invalid job array")
# The reasons for waiting that lie in what the job asks for. Two others only sound so: PartitionNodeLimit can
# mean that nodes are drained, and Slurm 23.11 without a database shows InvalidAccount for ordinary jobs.
_HOPELESS = re.compile(
    r"Partition(TimeLimit|Config)|(QOS|Assoc)(Max\w+Per(Job|Node)|Min)|BadConstraints"
    r"|InvalidQOS|(Account|QOS)NotAllowed|DependencyNeverSatisfied|MaxMemPerLimit"
)


class Queued(NamedTuple):
    id: str
    state: str
    reason: str

    @property
    def is_waiting(self) -> bool:
        return self.state == "PENDING"

    @property
    def can_never_start(self) -> bool:
        return self.is_waiting and bool(_HOPELESS.match(self.reason))


def options(params: Params, cpus: int) -> dict[str, object]:
    """Return the options of sbatch for a job. True stands for a bare flag."""
    launch, gpus, theirs = params.launch, params.gpus_a_job, params.launch.flags
    ours = {
        "partition": launch.partition,
        "account": launch.account,
        "time": launch.time,
        "mem": launch.memory,
        "cpus-per-task": cpus,
        "gres": gpus and f"gpu:{gpus}",
        "requeue": True,
    }
    kept = (name for name in ours if ours[name] and theirs.keys().isdisjoint(_REPLACED_BY.get(name, ())))
    return {name: ours[name] for name in kept} | theirs


def is_too_many(refusal: Exception) -> bool:
    return bool(_TOO_MANY.search(str(refusal)))


def how_many_fit(count: int, asked: dict[str, object]) -> int:
    """Halve the count until the site's limits allow it. A real sbatch would take minutes to say no."""
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in asked.items()]
    while count:
        array = [f"--array=0-{count - 1}"] if count > 1 else []
        try:
            _call("sbatch", "--test-only", "--wrap=true", *flags, *array)
        except GuessWhatError as error:
            if is_too_many(error):
                count //= 2
                continue
        break
    return count


def queue() -> dict[str, Queued]:
    """Return each of this user's jobs. submitit would ask `sacct`, which many clusters lack."""
    lines = _call("squeue", "--me", "--all", "--array", "--noheader", "--format=%i|%T|%r")
    jobs = [Queued(*line) for line in re.findall(r"^(.+?)\|(.+?)\|(.*)$", lines, re.MULTILINE)]
    return {job.id: job for job in jobs}


def follow(progress: Progress, queued: Queued) -> None:
    """Give a job the state that it has in Slurm's queue."""
    progress.slurm_job = queued.id
    progress.state = "waiting" if queued.is_waiting else "running"
    progress.reason = queued.reason if queued.is_waiting and queued.reason != "None" else ""


class Submission(NamedTuple):
    job: Job
    workspace: str  # the project, or an experiment's copy of it, that submitted the job
    state: Queued


def record_submission(attempt: Attempt, slurm_job: str) -> None:
    """Leave Slurm's number in the job's folder, where any later command finds it by the key."""
    content = {"job": attempt.job, "workspace": _workspace(), "id": slurm_job}
    write_json(attempt.folder / SUBMISSION, "submission", content)


def _workspace() -> str:
    """Name this workspace. An experiment, or the trials of `guesswhat tune`, count as another."""
    return f"{Path.cwd()} {os.environ.get('DVC_EXP_NAME', '')}"


def submissions(store: Store) -> dict[str, Submission]:
    """Return, by key, the project's jobs that are still in Slurm's queue."""
    records = {}
    for file in store.folder.glob(f"work/*/{SUBMISSION}"):
        with suppress(GuessWhatError):  # the job has just finished
            records[file.parent.name] = read_json(file, "submission")
    queued = queue() if records and shutil.which("squeue") else {}
    return {
        key: Submission(Job(*record["job"]), record["workspace"], queued[record["id"]])
        for key, record in records.items()
        if record["id"] in queued
    }


def cancel_unfit(survey: Survey, planned: list[Job]) -> None:
    """Cancel the jobs that this workspace submitted, and that its present settings no longer ask for."""
    for key, (job, workspace, state) in submissions(survey.store).items():
        attempt = survey.progress[job].attempt if job in survey.progress else None
        is_unfit = attempt.origin.key != key if attempt else job in survey.progress or job not in planned
        if is_unfit and workspace == _workspace():
            log.info("Cancelling job %s, which is %s with other settings or code", state.id, job.name)
            cancel([state.id])


def cancel(jobs: Iterable[str]) -> None:
    if jobs := list(jobs):
        _call("scancel", *jobs)


def _call(*command: str) -> str:
    if not shutil.which(command[0]):
        raise GuessWhatError(f"launch.executor: slurm needs `{command[0]}` on PATH; run this on a login node")
    # A variable such as SQUEUE_PARTITION would hide our jobs.
    filters = "SQUEUE_", "SCANCEL_", "SBATCH_"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(filters)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise GuessWhatError(f"`{command[0]}` failed: {done.stderr.strip()}")
    return done.stdout
