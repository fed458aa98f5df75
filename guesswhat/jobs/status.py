"""The text that tells the user which jobs are done, running, failed and waiting, and which will be redone.

A job is one piece of work, such as the RL run `rl@dynamic-0`. `guesswhat run` prints the `forecast` before it
starts, and `guesswhat run --status` prints the `overview`. Both are made from a `Survey` (survey.py), which
holds a `JobProgress` with the state of each job.
"""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping

from guesswhat.jobs.pace import pace_of, seconds_left
from guesswhat.jobs.survey import JobProgress, Survey
from guesswhat.progress import duration
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.origin import Origin, differing
from guesswhat.storage.keys.workspace import origin_in_workspace

_STATES = ("done", "running", "failed", "waiting")
_STATE_COLUMN_WIDTH = 9
_JOB_COLUMN_WIDTH = 70
_MAX_CHANGES_NAMED = 4


def overview(progress: Mapping[Job, JobProgress]) -> str:
    """Return a heading with the counts and the time left, and below it the jobs in each state."""
    by_state: dict[str, list[JobProgress]] = {state: [] for state in _STATES}
    for job_progress in progress.values():
        by_state[job_progress.state].append(job_progress)

    heading = ", ".join(f"{len(jobs)} {state}" for state, jobs in by_state.items())
    remaining = seconds_left(progress) if by_state["running"] else None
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
        # A job that params.yaml does not use, such as the detector's, has no settings, and does no real work.
        is_switched_off = not progress.recipe.settings
        if progress.state == "done" or is_switched_off:
            continue
        earlier = origin_in_workspace(job)  # what the job's present result was made from, if it has one
        if earlier is None:
            new_jobs.append(job)
        else:
            redone_by_reason[_reason_to_redo(survey, progress, earlier)].append(job)

    lines = [f"Redo {grouped(jobs)}, {reason}" for reason, jobs in redone_by_reason.items()]
    if new_jobs:
        lines.append(f"Do {grouped(new_jobs)}")
    return lines


def failure_message(progress: JobProgress) -> str:
    """Return why a job failed, with the job's name in front unless the reason already starts with it."""
    name = progress.job.name
    if progress.failure.startswith(name):
        return progress.failure
    return f"{name}: {progress.failure}"


def grouped(jobs: Iterable[Job]) -> str:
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


def _compact_rows(jobs: list[JobProgress]) -> list[str]:
    """List many jobs in few rows. Jobs that wait in Slurm for the same reason share a row that gives it."""
    by_reason = defaultdict(list)
    for progress in jobs:
        by_reason[progress.waiting_reason].append(progress.job)

    rows = []
    for reason, group in by_reason.items():
        text = grouped(group)
        if reason:
            text += f" ({reason})"
        rows += textwrap.wrap(text, _JOB_COLUMN_WIDTH, break_on_hyphens=False)
    return rows


def _running_row(progress: JobProgress) -> str:
    """Describe a running job, as in "rl@dynamic-0 (job 812_3), after epoch 2 of 80"."""
    text = progress.job.name
    if progress.slurm_id:
        text += f" (job {progress.slurm_id})"
    epoch = int(pace_of(progress).done) if progress.recipe.epochs else 0
    if epoch:
        text += f", after epoch {epoch}"
        if progress.job.kind == "rl":  # a pretraining's limit would mislead, since it usually stops early
            text += f" of {progress.recipe.epochs}"
    return text


def _reason_to_redo(survey: Survey, progress: JobProgress, earlier: Origin) -> str:
    """Say why a job's earlier result no longer holds.

    An `Origin` records the settings, code and inputs that a result is made from. `earlier` is the origin of
    the outdated result that is in the project now.
    """
    if progress.attempt:  # the job's inputs are finished, so its whole origin is known
        # If nothing differs, the job can only be unfinished because its result has been deleted.
        changes = earlier.differences(progress.attempt.origin) or ["its missing files"]
    else:
        # Some inputs are still to be made, and may come out as before. So compare everything but the inputs.
        origin_without_inputs = survey.keys.origin(progress.job, progress.recipe)
        # That origin lists no inputs, so each input of `earlier` shows up as a difference. Filter those out.
        input_names = set(differing(earlier.inputs, {}))
        changes = [name for name in earlier.differences(origin_without_inputs) if name not in input_names]
    if changes:
        return f"because of {', '.join(changes[:_MAX_CHANGES_NAMED])}"

    # The job itself is unchanged, so it is redone only if one of its inputs comes out differently.
    unfinished_inputs = [needed for needed in progress.recipe.inputs if needed not in survey.results]
    kinds = dict.fromkeys(needed.kind for needed in unfinished_inputs)  # each kind once, in order
    return f"if the result of {' or '.join(kinds)} changes"
