"""Put into words what is done, running, failed and waiting, and what will be done again."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from guesswhat.jobs.attempt import Progress
from guesswhat.jobs.pace import pace_of, seconds_left
from guesswhat.jobs.survey import Survey
from guesswhat.progress import duration
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.origin import differing
from guesswhat.storage.keys.workspace import origin_in_workspace

_STATES = "done", "running", "failed", "waiting"
_MOST_REASONS = 4


def overview(progress: Mapping[Job, Progress]) -> str:
    by_state = {state: [each for each in progress.values() if each.state == state] for state in _STATES}
    heading = ", ".join(f"{len(jobs)} {state}" for state, jobs in by_state.items())
    if by_state["running"] and (left := seconds_left(progress)):
        heading += f"; about {duration(left)} left"
    lines = [heading]
    for state, jobs in by_state.items():
        rows = list(map(_detail, jobs)) if state in ("running", "failed") else _by_reason(jobs)
        lines += [f"{'' if number else state:<9}{row}" for number, row in enumerate(rows)]
    return "\n".join(lines)


def _by_reason(jobs: list[Progress]) -> list[str]:
    rows = []
    for reason in dict.fromkeys(each.reason for each in jobs):
        names = grouped(each.job for each in jobs if each.reason == reason)
        rows += textwrap.wrap(f"{names} ({reason})" if reason else names, 70, break_on_hyphens=False)
    return rows


def _detail(progress: Progress) -> str:
    if progress.state == "failed":
        return failure(progress)
    text = progress.job.name
    if progress.slurm_job:
        text += f" (job {progress.slurm_job})"
    epoch = int(pace_of(progress).done) if progress.recipe.epochs else 0
    if epoch:
        text += f", after epoch {epoch}"
    if epoch and progress.job.kind == "rl":  # validation usually stops a pretraining before its limit
        text += f" of {progress.recipe.epochs}"
    return text


def failure(progress: Progress) -> str:
    name = progress.job.name
    return progress.failure if progress.failure.startswith(name) else f"{name}: {progress.failure}"


def forecast(survey: Survey) -> Iterator[str]:
    """Say which finished work will be done again and why, and which work is new."""
    by_reason = defaultdict(list)
    new = []
    for job, progress in survey.progress.items():
        if progress.state == "done" or not progress.recipe.settings:
            continue
        before = origin_in_workspace(job)
        if before is None:
            new.append(job)
            continue
        if progress.attempt:
            changed = before.differences(progress.attempt.origin) or ["its missing files"]
        else:
            unknown = set(differing(before.inputs, {}))
            now = survey.keys.origin(job, progress.recipe)
            changed = [name for name in before.differences(now) if name not in unknown]
        if changed:
            by_reason[f"because of {', '.join(changed[:_MOST_REASONS])}"].append(job)
        else:
            awaited = dict.fromkeys(
                each.kind for each in progress.recipe.inputs if each not in survey.results
            )
            by_reason[f"if the result of {' or '.join(awaited)} changes"].append(job)
    yield from (f"Redo {grouped(jobs)}, {reason}" for reason, jobs in by_reason.items())
    if new:
        yield f"Do {grouped(new)}"


def grouped(jobs: Iterable[Job]) -> str:
    """List the jobs, with the seeds of one kind and method counted together."""
    groups = defaultdict(list)
    for job in jobs:
        groups[job._replace(seed=None).name].append(job)
    return ", ".join(
        seeds[0].name if len(seeds) == 1 else f"{name} x{len(seeds)}" for name, seeds in groups.items()
    )
