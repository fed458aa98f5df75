"""How far each job has come, and how long all will still take."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from guesswhat.config.errors import GuessWhatError
from guesswhat.jobs.attempt import Progress
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.job import Job
from guesswhat.storage.store import TIMING

PACE = "pace.json"  # in a job's folder of work
# What an epoch, or a job that has none, takes on the demo, in seconds. Only their ratios are used, and only
# for a kind of which no job has been timed.
_COSTS = {"qgen": 3, "guesser": 0.9, "belief": 1, "oracle": 0.6, "other_oracle": 0.6, "rl": 4}
_COSTS |= {"features": 45, "learn": 55, "questioner": 20, "score": 8, "supervised": 5}
_USUAL_EPOCHS = 35  # after which validation stops a pretraining


class Pace(NamedTuple):
    done: float  # in epochs, or as a share of a job that has none
    total: float  # that is expected
    seconds: float  # of what is done


def pace_of(progress: Progress) -> Pace:
    attempt = progress.attempt
    done = seconds = 0.0
    with suppress(GuessWhatError):
        if attempt and progress.state == "done":
            seconds = read_json(attempt.store.result(attempt.origin.key) / TIMING, "timing")["seconds"]
        elif attempt:
            pace = read_json(attempt.folder / PACE, "pace")
            done, seconds = pace["epoch"], pace["seconds"]
    total = float(progress.recipe.epochs or 1)
    if progress.job.is_pretraining:
        total = min(total, max(_USUAL_EPOCHS, done + 3))
    return Pace(total if progress.state == "done" else min(done, total), total, seconds)


def seconds_left(
    progress: Mapping[Job, Progress], paces: Mapping[Job, Pace] | None = None, at_once: int = 1
) -> float | None:
    """Project the pace of the most similar jobs over what is left, with `at_once` or more at a time."""
    jobs = [job for job, each in progress.items() if job.kind in _COSTS and each.state != "failed"]
    paces = paces or {job: pace_of(progress[job]) for job in jobs}

    def groups(job: Job) -> list[tuple[str, ...]]:
        return [(job.kind, job.method), (job.kind,), ()]

    spent = defaultdict[object, float](float)
    costs = defaultdict[object, float](float)
    for job in jobs:
        if paces[job].seconds >= 1:  # or it had nothing to do
            for group in groups(job):
                spent[group] += paces[job].seconds
                costs[group] += paces[job].done * _COSTS[job.kind]
    if not costs[()]:
        return None
    left = [0.0]
    for job in jobs:
        group = next(group for group in groups(job) if costs[group])
        left.append((paces[job].total - paces[job].done) * _COSTS[job.kind] * spent[group] / costs[group])
    running = sum(each.state == "running" for each in progress.values())
    return max(*left, sum(left) / max(at_once, running)) or None
