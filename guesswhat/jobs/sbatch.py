"""Slurm's commands: the options for `sbatch`, the queue from `squeue`, and cancelling with `scancel`.

slurm.py submits jobs with the help of this module, and `guesswhat run` uses it to show and to cancel them.

A `Job` is one piece of our work, such as one RL run, and its *key* is a hash of its settings, inputs and
code. Slurm knows it by a number of its own, the *Slurm id*. Jobs outlive the command that submitted them, so
that id is saved in the job's folder in the *store* under data/, where any later command finds it by the key.
"""

import logging
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.survey import JobProgress, Survey
from guesswhat.storage.formats import read_json, write_json
from guesswhat.storage.keys.job import Job
from guesswhat.storage.store import SUBMISSION, Store

log = logging.getLogger(__name__)

# Slurm refuses to combine each option on the left, which we set, with the options on its right. If the user
# sets one of those, we drop ours.
_CONFLICTS = {
    "mem": ("mem-per-cpu", "mem-per-gpu"),
    "gres": ("gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket"),
    "cpus-per-task": ("cpus-per-gpu",),
    "requeue": ("no-requeue",),
}
# Matches sbatch's errors for too many jobs. The three alternatives are for a limit on a user or a group, for
# the cluster's MaxJobCount ("temporarily unable" or "unavailable"), and for its MaxArraySize.
_TOO_MANY_JOBS = re.compile(r"(Max|Grp)Submit|temporarily un|Invalid job array")
# Matches the reasons in `squeue` which mean that a job asks for something that it can never get. Two reasons
# that sound permanent are left out on purpose: PartitionNodeLimit can mean that nodes are drained for a
# while, and Slurm 23.11 without an accounting database shows InvalidAccount for ordinary jobs.
_HOPELESS_REASONS = re.compile(
    r"Partition(TimeLimit|Config)|(QOS|Assoc)(Max\w+Per(Job|Node)|Min)|BadConstraints"
    r"|InvalidQOS|(Account|QOS)NotAllowed|DependencyNeverSatisfied|MaxMemPerLimit"
)
# Slurm's commands are called without the user's environment variables that start like this, because those
# act as options. SQUEUE_PARTITION, for example, could filter our jobs out of the queue's listing.
_IGNORED_VARIABLE_PREFIXES = ("SQUEUE_", "SCANCEL_", "SBATCH_")


class QueueEntry(NamedTuple):
    """One line of `squeue`."""

    id: str  # such as "812", or "812_3" for a job in an array
    state: str  # such as "PENDING" or "RUNNING"
    reason: str  # why the job is waiting

    @property
    def is_waiting(self) -> bool:
        return self.state == "PENDING"

    @property
    def can_never_start(self) -> bool:
        return self.is_waiting and bool(_HOPELESS_REASONS.match(self.reason))


class Submission(NamedTuple):
    """One of the project's jobs that is in Slurm's queue."""

    job: Job
    workspace: str  # the project or experiment that submitted the job; see `_this_workspace`
    queue_entry: QueueEntry


def options(params: Params, cpus: int) -> dict[str, object]:
    """Return a job's options for `sbatch`: ours, overridden by the user's. True stands for a bare flag."""
    launch = params.launch
    our_options = {
        "partition": launch.partition,
        "account": launch.account,
        "time": launch.time,
        "mem": launch.memory,
        "cpus-per-task": cpus,
        "gres": f"gpu:{params.gpus_per_job}" if params.gpus_per_job else None,
        "requeue": True,
    }
    users_options = launch.flags
    kept: dict[str, object] = {}
    for name, value in our_options.items():
        has_conflict = any(other in users_options for other in _CONFLICTS.get(name, ()))
        if value and not has_conflict:
            kept[name] = value
    return kept | users_options


def how_many_fit(count: int, job_options: dict[str, object]) -> int:
    """Return how many of `count` jobs the site's limits allow now, by halving the count until they do.

    This asks with `--test-only`, because a real `sbatch` would keep retrying for minutes before it refuses.
    """
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in job_options.items()]
    while count > 0:
        command = ["sbatch", "--test-only", "--wrap=true", *flags]
        if count > 1:
            command.append(f"--array=0-{count - 1}")
        try:
            _call(command)
        except GuessWhatError as error:
            if not is_too_many(error):
                return count  # the real submission will meet this error too, and report it
            count //= 2
        else:
            return count
    return 0


def is_too_many(refusal: Exception) -> bool:
    """Return whether `sbatch` has refused jobs only because of a limit on their number."""
    return bool(_TOO_MANY_JOBS.search(str(refusal)))


def queue() -> dict[str, QueueEntry]:
    """Return this user's jobs in the queue, by Slurm id.

    The library submitit, which submits the jobs, could list them too. But it uses `sacct`, which many
    clusters lack.
    """
    output = _call(["squeue", "--me", "--all", "--array", "--noheader", "--format=%i|%T|%r"])
    entries = {}
    for slurm_id, state, reason in re.findall(r"^(.+?)\|(.+?)\|(.*)$", output, re.MULTILINE):
        entries[slurm_id] = QueueEntry(slurm_id, state, reason)
    return entries


def update_progress(progress: JobProgress, entry: QueueEntry) -> None:
    """Give a job the state that it has in Slurm's queue."""
    progress.slurm_id = entry.id
    progress.state = "waiting" if entry.is_waiting else "running"
    has_reason = entry.is_waiting and entry.reason != "None"  # squeue prints this word if it has no reason
    progress.waiting_reason = entry.reason if has_reason else ""


def record_submission(attempt: Attempt, slurm_id: str) -> None:
    """Save the Slurm id in the job's folder, where `submissions` finds it."""
    record = {"job": attempt.job, "workspace": _this_workspace(), "id": slurm_id}
    write_json(attempt.folder / SUBMISSION, "submission", record)


def submissions(store: Store) -> dict[str, Submission]:
    """Return, by key, the project's jobs that are still in Slurm's queue."""
    records = {}
    for file in store.folder.glob(f"work/*/{SUBMISSION}"):
        key = file.parent.name
        with suppress(GuessWhatError):  # the job has just finished, and deleted its folder
            records[key] = read_json(file, "submission")
    if not records or not shutil.which("squeue"):  # `--status` must also work on a machine without Slurm
        return {}

    entries = queue()
    in_queue = {}
    for key, record in records.items():
        if record["id"] in entries:
            kind, method, seed = record["job"]
            in_queue[key] = Submission(Job(kind, method, seed), record["workspace"], entries[record["id"]])
    return in_queue


def cancel_outdated(survey: Survey, planned: list[Job]) -> None:
    """Cancel the jobs that this workspace submitted, and that its present settings no longer ask for.

    `survey` has the state of the jobs that this command was asked to run, which may be only some of the
    project's. `planned` lists every job that params.yaml asks for.
    """
    for key, submission in submissions(survey.store).items():
        if submission.workspace == _this_workspace() and _is_outdated(submission.job, key, survey, planned):
            slurm_id = submission.queue_entry.id
            log.info(
                "Cancelling job %s, which is %s with other settings or code", slurm_id, submission.job.name
            )
            cancel([slurm_id])


def cancel(slurm_ids: Sequence[str]) -> None:
    if slurm_ids:
        _call(["scancel", *slurm_ids])


def _is_outdated(job: Job, submitted_key: str, survey: Survey, planned: list[Job]) -> bool:
    """Return whether a job that was submitted with this key is no longer wanted."""
    if job not in survey.progress:
        # This command has not computed the job's present key. Keep the job if params.yaml still asks for it.
        return job not in planned
    attempt = survey.progress[job].attempt
    if attempt is None:  # an input must be made again, so the submitted job reads an outdated version of it
        return True
    return attempt.origin.key != submitted_key


def _this_workspace() -> str:
    """Return a name for whoever is submitting: the project, one of its DVC experiments, or `guesswhat tune`.

    These share one store, and so see each other's submissions. The name keeps them from cancelling each
    other's jobs. `guesswhat tune` gets a name of its own by setting DVC_EXP_NAME.
    """
    return f"{Path.cwd()} {os.environ.get('DVC_EXP_NAME', '')}"


def _call(command: list[str]) -> str:
    """Run one of Slurm's commands, and return what it prints."""
    program = command[0]
    if not shutil.which(program):
        raise GuessWhatError(f"launch.executor: slurm needs `{program}` on PATH; run this on a login node")
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(_IGNORED_VARIABLE_PREFIXES)
    }
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    if process.returncode:
        raise GuessWhatError(f"`{program}` failed: {process.stderr.strip()}")
    return process.stdout
