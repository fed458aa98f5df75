"""What `guesswhat run` and its options do, and `guesswhat clean`."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click
from filelock import Timeout

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_params
from guesswhat.config.schema import nearest
from guesswhat.config.yamlfile import read_yaml
from guesswhat.jobs import dvc, sbatch, status
from guesswhat.jobs.make import make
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
    scorings,
)
from guesswhat.storage.locks import LEASE, file_lock, has_flock

_LOCK = paths.LAUNCH / "lock"


@contextmanager
def only_launcher() -> Iterator[None]:
    """Keep a second command out of this workspace, and end with a plain message on Ctrl-C."""
    lacks_flock = not has_flock(_LOCK.parent.absolute())
    if lacks_flock:
        dvc.use_hardlink_lock()
    try:
        held = file_lock(_LOCK).acquire(timeout=1 + LEASE if lacks_flock else 1)
    except Timeout:
        raise GuessWhatError(
            "another `guesswhat run` is at work here; `guesswhat run --status` shows it"
        ) from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with held:
        try:
            yield
        except KeyboardInterrupt:
            click.echo(
                "\nStopped. Run it again, without any --force, to go on from the checkpoints", err=True
            )
            sys.exit(130)


def jobs_named(params: Params, target: str) -> list[Job]:
    """Return the jobs of this name, of this kind or of this DVC stage."""
    return [job for job in all_jobs(params) if target in _names_of(job)]


def _names_of(job: Job) -> set[str]:
    return {job.name, job.kind, job._replace(seed=None).name, job.stage, job.stage.partition("@")[0]}


def _select(params: Params, targets: Sequence[str]) -> tuple[list[Job], list[str]]:
    """Return the jobs that the targets need, and the targets that DVC knows as stages."""
    every = all_jobs(params)
    known_stages = {job.stage for job in every} | read_yaml(paths.GRAPH)["stages"].keys()
    gathered = {"models": [job for job in every if job.is_pretraining], "report": every}
    gathered |= dict.fromkeys(("evaluate", "pages"), scorings(params))
    jobs = []
    stages = []
    for target in targets:
        named = gathered.get(target) or jobs_named(params, target)
        is_users_stage = not named and target.partition("@")[0] in known_stages - {"rl", "questioner"}
        if not (named or is_users_stage):
            names = known_stages.union(*map(_names_of, every))
            raise GuessWhatError(f"{target}: there is no such stage or job{nearest(target, names)}")
        jobs += named
        if target in known_stages or is_users_stage:
            stages.append(target)
    return (jobs if targets else every), stages


def run(params: Params, targets: Sequence[str], at_once: int | None, again: bool, dry_run: bool) -> bool:
    """Make the targets' jobs side by side, and then let DVC record them. Return whether anything was due."""
    jobs, stages = _select(params, targets)
    if again and not dry_run:
        _reject(params, targets)
    write_fingerprints(params)
    changes = dvc.stale(stages) if stages or not targets else {}
    if not dry_run:
        dvc.restore_deleted(changes)
    survey = Survey(params, jobs)
    progress = survey.look()
    for line in status.forecast(survey):
        click.echo(line)
    # These two stages are stale for ever in a project that reads files of the user's own.
    is_due = again or bool(_misplaced(survey) or changes.keys() - {"check", "inputs"})
    if dry_run:
        return is_due
    if params.launch.executor == "slurm":
        sbatch.cancel_unfit(survey, all_jobs(params))
    if is_due:
        # The agent is left to DVC, so that a failure to export it does not cost the user Table 1.
        make(params, [job for job in progress if job != AGENT], at_once=at_once)
    if (stages or not targets) and (is_due or changes):
        dvc.repro(stages)
        # After `dvc commit --force`, DVC checks out what it was told to record, whatever its key.
        now = load_params()
        survey = Survey(now, _select(now, targets)[0])
        survey.look()
        if misplaced := _misplaced(survey):
            dvc.repro(["--force", "--single-item", *dict.fromkeys(job.stage for job in misplaced)])
            dvc.repro(stages)
    return is_due


def _misplaced(survey: Survey) -> list[Job]:
    """Return the jobs whose results in the workspace are missing, or do not have their present keys."""
    return [
        job
        for job in survey.progress
        if job not in survey.results or workspace.origin_in_workspace(job) != survey.results[job]
    ]


def _reject(params: Params, targets: Sequence[str]) -> None:
    """Throw away the results of the targets' jobs, so that this command or any later one makes them again."""
    for target in targets:
        if not jobs_named(params, target):
            raise GuessWhatError(f"{target}: this stage has no jobs; `dvc repro --force` repeats it")
    jobs = [job for target in targets for job in jobs_named(params, target)]
    survey = Survey(params, jobs)
    survey.look()
    for job in survey.results.keys() & set(jobs):
        survey.store.reject(survey.results[job])


def fetch(params: Params) -> None:
    """Download all that the jobs will need, so that the compute nodes need no network."""
    from guesswhat.data.sources.refetch import restore_downloads  # slow to import

    make(params, [PREPARE, BACKBONE, DETECTOR])
    if params.downloads:
        restore_downloads(params, paths.ACQUIRED, paths.GAMES)


def overview(params: Params) -> str:
    survey = Survey(params, all_jobs(params))
    progress = survey.look()
    submitted = sbatch.submissions(survey.store)
    for each in progress.values():
        if each.attempt and each.attempt.origin.key in submitted:
            sbatch.follow(each, submitted[each.attempt.origin.key].state)
    return status.overview(progress)


def cancel() -> str:
    submitted = sbatch.submissions(workspace.project_store())
    sbatch.cancel(each.state.id for each in submitted.values())
    return f"Cancelled {len(submitted)} jobs. Their checkpoints are kept"


def clean(params: Params) -> str:
    """Delete the stored results that neither the workspace nor the present settings use."""
    survey = Survey(params, all_jobs(params))
    survey.look()
    origins = [*survey.results.values(), *map(workspace.origin_in_workspace, jobs_in_workspace())]
    count, freed = survey.store.clean({origin.key for origin in origins if origin})
    return f"Deleted {count} results from {survey.store.folder}, which freed {freed / 1e6:,.1f} MB"
