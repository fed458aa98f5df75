"""Estimate how far each job has come, and how long all jobs will still take.

A job is one piece of work, such as one model for one seed. It runs in a process of its own, perhaps on
another machine, so it reports its progress through a small file, which it rewrites with each checkpoint. The
progress bars and `guesswhat run --status` read those files.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from guesswhat.config.errors import GuessWhatError
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.survey import JobProgress
from guesswhat.storage.formats import read_json, write_json
from guesswhat.storage.keys.job import Job
from guesswhat.storage.store import TIMING

_PACE_FILE = "pace.json"  # in the job's folder of unfinished work

# For each kind of job, the seconds that an epoch takes in the demo, or the whole job if it has no epochs.
# Only the ratios matter: they let `seconds_left` predict a kind of job that has not been timed yet from the
# kinds that have. A kind that is not listed here is left out of the estimate.
_RELATIVE_COST = {
    "qgen": 3,
    "guesser": 0.9,
    "belief": 1,
    "oracle": 0.6,
    "other_oracle": 0.6,
    "rl": 4,
    "features": 45,
    "learn": 55,
    "questioner": 20,
    "start_planner": 55,
    "dialogues": 30,
    "start": 3,
    "score": 8,
    "supervised": 5,
}
# Early stopping usually ends a pretraining after about this many epochs, long before its limit.
_USUAL_PRETRAINING_EPOCHS = 35
# A pretraining that runs longer than usual is always expected to take this many more epochs.
_FURTHER_PRETRAINING_EPOCHS = 3

_Group = tuple[str, ...]  # names a set of similar jobs; see `_groups_of`


class Pace(NamedTuple):
    """A job's progress in epochs. A job without epochs has a `total` of 1, and `done` is a fraction."""

    done: float  # the epochs that are finished
    total: float  # the epochs that the job is now expected to take in all
    seconds: float  # the time that the finished epochs took


def record_pace(attempt: Attempt, done: float, seconds: float) -> None:
    """Write a running job's progress where `pace_of` finds it."""
    write_json(attempt.folder / _PACE_FILE, "pace", {"epoch": done, "seconds": seconds})


def pace_of(progress: JobProgress) -> Pace:
    """Return how far a job has come, and how long that took."""
    attempt = progress.attempt  # knows the job's folders; it is None until the job's inputs are finished
    done = 0.0
    seconds = 0.0
    with suppress(GuessWhatError):  # the file is missing until the job's first checkpoint
        if attempt and progress.state == "done":
            timing = read_json(attempt.store.result(attempt.origin.key) / TIMING, "timing")
            seconds = timing["seconds"]
        elif attempt:
            record = read_json(attempt.folder / _PACE_FILE, "pace")
            done = record["epoch"]
            seconds = record["seconds"]

    total = float(progress.recipe.epochs or 1)
    if progress.job.is_pretraining:
        expected_stop = max(_USUAL_PRETRAINING_EPOCHS, done + _FURTHER_PRETRAINING_EPOCHS)
        total = min(total, expected_stop)
    if progress.state == "done":
        return Pace(done=total, total=total, seconds=seconds)
    return Pace(done=min(done, total), total=total, seconds=seconds)


def seconds_left(
    progress: Mapping[Job, JobProgress], paces: Mapping[Job, Pace] | None = None, at_once: int = 1
) -> float | None:
    """Estimate the seconds until all jobs are done. Return None if none has been timed, or nothing is left.

    Each job is assumed to go as fast as the most similar jobs that have been timed. `at_once` jobs are
    assumed to run side by side, or as many as are running now, if that is more. A caller that already has
    the `pace_of` each job can pass those as `paces`, to save reading the files again.
    """
    jobs = [job for job in progress if job.kind in _RELATIVE_COST and progress[job].state != "failed"]
    if not paces:
        paces = {job: pace_of(progress[job]) for job in jobs}

    # Measure the speed of each group of similar jobs. Work is counted in epochs times their relative cost.
    seconds_spent = defaultdict[_Group, float](float)
    work_done = defaultdict[_Group, float](float)
    for job in jobs:
        if paces[job].seconds < 1:  # the job has not reported yet, or had nothing to do
            continue
        for group in _groups_of(job):
            seconds_spent[group] += paces[job].seconds
            work_done[group] += paces[job].done * _RELATIVE_COST[job.kind]
    if not any(work_done.values()):
        return None

    # Predict each job's remaining time from the speed of its narrowest group that has been timed.
    seconds_of_jobs = []
    for job in jobs:
        timed_groups = [group for group in _groups_of(job) if work_done[group]]
        most_similar = timed_groups[0]
        work_left = (paces[job].total - paces[job].done) * _RELATIVE_COST[job.kind]
        seconds_of_jobs.append(work_left * seconds_spent[most_similar] / work_done[most_similar])

    running = sum(progress[job].state == "running" for job in progress)
    shared_evenly = sum(seconds_of_jobs) / max(at_once, running)
    longest_job = max(seconds_of_jobs)  # a single job cannot be split among processes
    return max(shared_evenly, longest_job) or None


def _groups_of(job: Job) -> list[_Group]:
    """Return the groups that a job belongs to, narrowest first: its kind and method, its kind, all jobs."""
    return [(job.kind, job.method), (job.kind,), ()]
