"""The work behind `guesswhat run` and its options (see stages/launch.py), and behind `guesswhat clean`.

A DVC *stage*, such as `rl@dynamic`, consists of *jobs*, such as the run `rl@dynamic-0` of one seed. DVC runs
one stage at a time. `guesswhat run` instead runs the jobs of all stages side by side, and then calls
`dvc repro`, which finds the work done and records it.

A job's result is kept in the *store* under its *key*, the hash of its *origin*: its settings, inputs and
code. It is also linked into the *workspace*, which is the project's folder with the paths that DVC tracks.
"""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import click
from filelock import Timeout

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_params
from guesswhat.config.schema import nearest
from guesswhat.config.yamlfile import read_yaml
from guesswhat.jobs import dvc, sbatch, status
from guesswhat.jobs.make import make
from guesswhat.jobs.requests import forecast_requests
from guesswhat.jobs.stage import write_fingerprints
from guesswhat.jobs.survey import Survey
from guesswhat.storage.keys import workspace
from guesswhat.storage.keys.job import (
    AGENT,
    BACKBONE,
    DETECTOR,
    PREPARE,
    Job,
    all_jobs,
    jobs_in_workspace,
    scoring_jobs,
)
from guesswhat.storage.locks import LEASE, file_lock, has_flock

_LAUNCHER_LOCK = paths.LAUNCH / "lock"
_EXIT_STATUS_AFTER_CTRL_C = 130  # as shells report it: 128 plus the number of SIGINT
# If a project reads the user's own data, these two stages run on every `dvc repro` to see whether it has
# changed (see stages/inputs.py). So their being stale does not mean that there is work to do.
_ALWAYS_STALE = {"check", "inputs"}


@contextmanager
def launcher_lock() -> Iterator[None]:
    """Hold a lock that lets only one `guesswhat run` or `guesswhat tune` start jobs in this workspace.

    Ctrl-C within the `with` block ends the program with a plain message instead of a traceback.
    """
    wait_seconds = 1
    if not has_flock(_LAUNCHER_LOCK.parent.absolute()):  # some network file systems lack this kind of lock
        dvc.require_hardlink_lock()
        wait_seconds += LEASE  # without `flock`, the lock of a killed command takes this long to expire
    try:
        lock = file_lock(_LAUNCHER_LOCK).acquire(timeout=wait_seconds)
    except Timeout:
        raise GuessWhatError(
            "another `guesswhat run` is at work here; `guesswhat run --status` shows it"
        ) from None

    # Treat `kill` like Ctrl-C, so that the workers are stopped and the locks are released in the same way.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with lock:
        try:
            yield
        except KeyboardInterrupt:
            message = "\nStopped. Run it again, without any --force, to go on from the checkpoints"
            click.echo(message, err=True)
            sys.exit(_EXIT_STATUS_AFTER_CTRL_C)


def run(params: Params, targets: Sequence[str], at_once: int | None, force: bool, dry_run: bool) -> bool:
    """Bring the targets, or else the whole project, up to date. Return whether there was anything to do.

    A target is a stage, a job or a kind of job. `at_once` limits the number of running jobs, `force` throws
    the targets' results away first, and `dry_run` only prints what would be done.
    """
    selection = _select(params, targets)
    if force and not dry_run:
        _reject_results(params, targets)

    # 1. Ask DVC which stages are stale. DVC cannot see the user's own data and code, so first update the
    # *fingerprints*, which are small files with their hashes on which the stages depend (see stage.py).
    write_fingerprints(params)
    stale_stages = dvc.stale(selection.stages) if selection.involves_dvc else {}
    if not dry_run:
        dvc.restore_deleted(stale_stages)  # before step 2, so that these results are not made again

    # 2. Find out which jobs are not done, and tell the user.
    survey = _survey(params, selection.jobs)
    for line in [*status.forecast(survey), *forecast_requests(survey)]:
        click.echo(line)
    has_stale_stages = bool(stale_stages.keys() - _ALWAYS_STALE)
    has_work = force or bool(_outdated_in_workspace(survey)) or has_stale_stages
    if dry_run:
        return has_work

    # 3. Run the jobs.
    if params.launch.executor == "slurm":
        sbatch.cancel_outdated(survey, all_jobs(params))
    if has_work:
        # The job that exports the best agent is left to DVC in step 4. If it failed here, this command would
        # stop before the report is written.
        make(params, [job for job in survey.progress if job != AGENT], at_once=at_once)

    # 4. Have DVC record the results, and write the report.
    if selection.involves_dvc and (has_work or stale_stages):
        dvc.repro(selection.stages)
        _redo_wrongly_recorded_stages(targets, selection.stages)
    return has_work


def fetch(params: Params) -> None:
    """Download all that the jobs will need, so that the compute nodes need no network."""
    from guesswhat.data.sources.refetch import restore_downloads  # slow to import

    make(params, [PREPARE, BACKBONE, DETECTOR])
    # `make` skips jobs that are done, but the user may have deleted their downloaded files since.
    if params.downloads:
        restore_downloads(params, paths.ACQUIRED, paths.GAMES)


def overview(params: Params) -> str:
    """Return the text of `guesswhat run --status`: which jobs are done, running, failed and waiting."""
    survey = _survey(params, all_jobs(params))
    submissions = sbatch.submissions(survey.store)
    for progress in survey.progress.values():
        if progress.attempt and progress.attempt.origin.key in submissions:
            submission = submissions[progress.attempt.origin.key]
            sbatch.update_progress(progress, submission.queue_entry)
    return status.overview(survey.progress)


def cancel() -> str:
    """Cancel all of this project's jobs in Slurm, and return a message for the user."""
    submissions = sbatch.submissions(workspace.project_store())
    sbatch.cancel([submission.queue_entry.id for submission in submissions.values()])
    return f"Cancelled {len(submissions)} jobs. Their checkpoints are kept"


def clean(params: Params) -> str:
    """Delete the stored results that neither the present settings nor the workspace use. Return a message."""
    survey = _survey(params, all_jobs(params))
    keys_to_keep = {origin.key for origin in survey.finished.values()}
    for job in jobs_in_workspace():
        origin = workspace.origin_in_workspace(job)
        if origin:
            keys_to_keep.add(origin.key)
    count, freed_bytes = survey.store.clean(keys_to_keep)
    return f"Deleted {count} results from {survey.store.folder}, which freed {freed_bytes / 1e6:,.1f} MB"


def _jobs_named(params: Params, target: str) -> list[Job]:
    """Return the jobs that have this name, are of this kind, or belong to this DVC stage."""
    return [job for job in all_jobs(params) if target in _names_of(job)]


def _names_of(job: Job) -> set[str]:
    """Return every target that selects this job. The examples are for the scoring of an RL run."""
    return {
        job.name,  # score@dynamic-0
        job._replace(seed=None).name,  # score@dynamic
        job.kind,  # score
        job.stage,  # rl@dynamic
        job.stage.partition("@")[0],  # rl
    }


class _Selection(NamedTuple):
    """What the targets of `guesswhat run` stand for."""

    jobs: list[Job]
    stages: list[str]  # the targets that are DVC stages; empty for the whole project, as in `dvc repro`
    involves_dvc: bool  # false if no target is a whole stage, since DVC cannot record a part of one


def _select(params: Params, targets: Sequence[str]) -> _Selection:
    """Return the jobs and the DVC stages that the targets stand for. No targets mean the whole project."""
    every_job = all_jobs(params)
    known_stages = {job.stage for job in every_job} | read_yaml(paths.GRAPH)["stages"].keys()
    if not targets:
        return _Selection(every_job, stages=[], involves_dvc=True)

    # These stages have no jobs of their own, but gather the results of others.
    gathered_jobs = {
        "models": [job for job in every_job if job.is_pretraining],
        "evaluate": scoring_jobs(params),
        "pages": scoring_jobs(params),
        "report": every_job,
    }
    # A stage may also need no jobs at all, such as a stage that the user has added to dvc.yaml. But rl@NAME
    # and questioner@NAME always have jobs, so if none is found for them, the NAME must be wrong.
    stages_that_may_lack_jobs = known_stages - {"rl", "questioner"}

    jobs = []
    stages = []
    for target in targets:
        target_jobs = gathered_jobs.get(target) or _jobs_named(params, target)
        name_before_at = target.partition("@")[0]
        is_stage_without_jobs = not target_jobs and name_before_at in stages_that_may_lack_jobs
        if not target_jobs and not is_stage_without_jobs:
            valid_targets = set(known_stages)
            for job in every_job:
                valid_targets |= _names_of(job)
            raise GuessWhatError(f"{target}: there is no such stage or job{nearest(target, valid_targets)}")
        jobs += target_jobs
        if target in known_stages or is_stage_without_jobs:
            stages.append(target)
    return _Selection(jobs, stages, involves_dvc=bool(stages))


def _survey(params: Params, jobs: list[Job]) -> Survey:
    """Return the present state of these jobs, and of all that they need."""
    survey = Survey(params, jobs)
    survey.find_states()
    return survey


def _outdated_in_workspace(survey: Survey) -> list[Job]:
    """Return the jobs whose result in the workspace is missing, or does not have the job's present key."""
    return [
        job
        for job in survey.progress
        if job not in survey.finished or workspace.origin_in_workspace(job) != survey.finished[job]
    ]


def _reject_results(params: Params, targets: Sequence[str]) -> None:
    """Throw away the results of the targets' jobs, so that this command or any later one makes them again."""
    jobs = []
    for target in targets:
        target_jobs = _jobs_named(params, target)
        if not target_jobs:
            raise GuessWhatError(f"{target}: this stage has no jobs; `dvc repro --force` repeats it")
        jobs += target_jobs
    survey = _survey(params, jobs)
    for job in survey.finished.keys() & set(jobs):  # the survey also has the jobs' inputs; keep those
        survey.store.reject(survey.finished[job])


def _redo_wrongly_recorded_stages(targets: Sequence[str], stages: list[str]) -> None:
    """Rerun the stages for which `dvc repro` has left a result with the wrong key in the workspace.

    That happens if the user has run `dvc commit --force`, which records outdated results as up to date.
    `dvc repro` then checks those results out again, over the correct ones that the jobs have just made.
    """
    params = load_params()  # again, since params.yaml may have been edited before DVC read it
    survey = _survey(params, _select(params, targets).jobs)
    wrong_stages = dict.fromkeys(job.stage for job in _outdated_in_workspace(survey))  # each once, in order
    if wrong_stages:
        dvc.repro(["--force", "--single-item", *wrong_stages])
        dvc.repro(stages)  # brings the stages downstream of those up to date
