"""The text that tells the user which jobs are done, running, failed and waiting, and which will be redone.

A job is one piece of work, and is named by its kind, its method if it has one, and its seed. So
`rl@dynamic-0` is the RL run of the method `dynamic` with the seed 0, and `qgen@0` pretrains the model QGen
with that seed.

`guesswhat run` prints the `forecast` before it starts, and `guesswhat run --status` prints the `overview`.
Both are made from a `Survey` (survey.py), which holds a `JobProgress` with the state of each job. A job's
*origin* records the settings, the code and the inputs that its result is made from.
"""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from guesswhat.jobs.pace import pace_of, seconds_left
from guesswhat.jobs.survey import JobProgress, Survey
from guesswhat.progress import duration
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.workspace import origin_in_workspace

_STATES = ("done", "running", "failed", "waiting")
_STATE_COLUMN_WIDTH = 9
_JOB_COLUMN_WIDTH = 70
_MAX_CHANGES_NAMED = 4


def overview(progress_by_job: Mapping[Job, JobProgress]) -> str:
    """Return a heading with the counts and the time left, and below it the jobs in each state."""
    by_state: dict[str, list[JobProgress]] = {state: [] for state in _STATES}
    for progress in progress_by_job.values():
        by_state[progress.state].append(progress)

    heading = ", ".join(f"{len(jobs)} {state}" for state, jobs in by_state.items())
    remaining = seconds_left(progress_by_job) if by_state["running"] else None
    if remaining:
        heading += f"; about {duration(remaining)} left"

    rows_by_state = {
        "done": _compact_rows(by_state["done"]),
        "running": [_running_row(running) for running in by_state["running"]],
        "failed": [failure_message(failed) for failed in by_state["failed"]],
        "waiting": _compact_rows(by_state["waiting"]),
    }
    lines = [heading]
    for state, rows in rows_by_state.items():
        for number, row in enumerate(rows):
            label = state if number == 0 else ""
            lines.append(label.ljust(_STATE_COLUMN_WIDTH) + row)
    return "\n".join(lines)


def forecast(survey: Survey) -> list[str]:
    """Return lines that say which earlier results will be made again and why, and which jobs are new."""
    redone_by_reason = defaultdict(list)
    new_jobs = []
    for job, progress in survey.progress.items():
        # Optional jobs, such as fetching the object detector, are always in the plan. If params.yaml does not
        # need one, it is given no settings and only writes a placeholder, so it is not worth a mention.
        is_switched_off = not progress.recipe.settings
        if progress.state == "done" or is_switched_off:
            continue
        earlier = origin_in_workspace(job)  # that of the result in the project's folder, if there is one
        if earlier is None:
            new_jobs.append(job)
        else:
            redone_by_reason[_reason_to_redo(survey, progress, earlier)].append(job)

    lines = [f"To run again: {list_jobs(jobs)}, {reason}" for reason, jobs in redone_by_reason.items()]
    if new_jobs:
        lines.append(f"To run for the first time: {list_jobs(new_jobs)}")
    return lines


def failure_message(progress: JobProgress) -> str:
    """Return why a job failed, with the job's name in front unless the reason already starts with it."""
    name = progress.job.name
    if progress.failure.startswith(name):
        return progress.failure
    return f"{name}: {progress.failure}"


def list_jobs(jobs: Iterable[Job]) -> str:
    """List the jobs, counting those that differ only in their seed together: "qgen@0, rl@dynamic x8"."""
    groups = defaultdict(list)
    for job in jobs:
        name_without_seed = job._replace(seed=None).name
        groups[name_without_seed].append(job)

    names = []
    for name_without_seed, group in groups.items():
        if len(group) == 1:
            names.append(group[0].name)
        else:
            names.append(f"{name_without_seed} x{len(group)}")
    return ", ".join(names)


def _compact_rows(progresses: list[JobProgress]) -> list[str]:
    """List many jobs in few rows. Jobs that wait in Slurm for the same reason share a row that gives it."""
    by_reason = defaultdict(list)
    for progress in progresses:
        by_reason[progress.waiting_reason].append(progress.job)

    rows = []
    for reason, group in by_reason.items():
        text = list_jobs(group)
        if reason:
            text += f" ({reason})"
        rows += textwrap.wrap(text, _JOB_COLUMN_WIDTH, break_on_hyphens=False)
    return rows


def _running_row(progress: JobProgress) -> str:
    """Describe a running job, as in "rl@dynamic-0 (job 812_3), after epoch 2 of 80"."""
    text = progress.job.name
    if progress.slurm_id:
        text += f" (job {progress.slurm_id})"
    # For a job that trains, `Pace.done` counts the finished epochs.
    epoch = int(pace_of(progress).done) if progress.recipe.epochs else 0
    if epoch:
        text += f", after epoch {epoch}"
        # Pretraining usually stops long before its maximum number of epochs, so only RL shows a total.
        if progress.job.kind == "rl":
            text += f" of {progress.recipe.epochs}"
    return text


def _reason_to_redo(survey: Survey, progress: JobProgress, earlier: Origin) -> str:
    """Say why a job's earlier result no longer holds. `earlier` is that result's origin."""
    if progress.attempt is not None:  # the inputs are finished, so the job's whole origin is known
        changes = earlier.differences(progress.attempt.origin)
        if not changes:  # the job can then only be unfinished because its result has been deleted
            return "because of its missing files"
    else:
        # Some inputs are still to be made, and may come out as before. So compare everything but the inputs.
        present = survey.key_calculator.origin(progress.job, progress.recipe, digests=None)
        changes = replace(earlier, inputs={}).differences(present)
    if changes:
        return f"because of {', '.join(changes[:_MAX_CHANGES_NAMED])}"

    # The job itself is unchanged, so it is redone only if one of its inputs comes out differently.
    unfinished_inputs = [needed for needed in progress.recipe.inputs if needed not in survey.finished]
    kinds = dict.fromkeys(needed.kind for needed in unfinished_inputs)  # each kind once, in order
    return f"if the result of {' or '.join(kinds)} changes"
