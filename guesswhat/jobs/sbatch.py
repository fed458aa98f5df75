"""Slurm's own commands: what a job asks for, how many fit, what is in the queue, and cancelling."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from typing import NamedTuple

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params

# Slurm refuses each of our options beside one of these.
_REPLACED_BY = {
    "mem": ("mem-per-cpu", "mem-per-gpu"),
    "gres": ("gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket"),
    "cpus-per-task": ("cpus-per-gpu",),
    "requeue": ("no-requeue",),
}
# A user's or a group's limit on submitted jobs, the cluster's MaxJobCount, and its MaxArraySize.
_TOO_MANY = re.compile(r"(Max|Grp)Submit|temporarily un|Invalid job array")
# The reasons for waiting that lie in what the job asks for.
_HOPELESS = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config)|(QOS|Assoc)(Max\w+Per(Job|Node)|Min)|BadConstraints"
    r"|Invalid(Account|QOS)|(Account|QOS)NotAllowed|DependencyNeverSatisfied|MaxMemPerLimit"
)


class Queued(NamedTuple):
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
        try:
            _call("sbatch", "--test-only", "--wrap=true", *flags, *[f"--array=0-{count - 1}"] * (count > 1))
        except GuessWhatError as error:
            if is_too_many(error):
                count //= 2
                continue
        break
    return count


def queue() -> dict[str, Queued]:
    """Return each of this user's jobs. submitit would ask `sacct`, which many clusters lack."""
    lines = _call("squeue", "--me", "--all", "--array", "--noheader", "--format=%i|%T|%r")
    return {job: Queued(*own) for job, *own in re.findall(r"^(.+?)\|(.+?)\|(.*)$", lines, re.MULTILINE)}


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
