"""What the scripts in stages/ share: their command class, how they run their jobs, and their fingerprints.

A DVC *stage*, such as `rl@dynamic`, consists of *jobs*, such as the RL run of one seed. A job's *origin*
records its settings, code and inputs, and the hash of that record is its *key*. A job whose key has a stored
result is not run again. So it costs little when DVC reruns a stage without need, but DVC must never *skip* a
stage whose keys have changed. Two things here see to that:

- Each stage depends on a *fingerprint*. That is a file in data/inputs with a hash of the dependencies that
  dvc.yaml cannot list, such as the user's own data and *plug-ins* (the user's code that params.yaml names).
- `steady_params` makes a stage fail if what it depends on changes while it runs.
"""

import atexit
import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_params
from guesswhat.jobs.attempt import log_to_terminal, present_key_calculator
from guesswhat.jobs.make import make
from guesswhat.storage.formats import read_json, reporting_full_disk, write_json, write_text
from guesswhat.storage.hashing import digest, value_hash
from guesswhat.storage.keys.current import KeyCalculator
from guesswhat.storage.keys.job import Job, all_jobs
from guesswhat.storage.keys.recipes import recipe_of
from guesswhat.storage.keys.workspace import project_store

# This environment variable tells a stage that it runs in the `dvc repro` at the end of `guesswhat run`.
UNDER_LAUNCHER = "GUESSWHAT_RUN"

_MAX_ERROR_LINES = 40
_MAX_CHANGES_NAMED = 5


class Stage(click.Command):
    """A click command that prints the library's log, and shows expected errors without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        log_to_terminal()
        atexit.register(gc.freeze)  # skips the garbage collection at exit, which takes a second with torch
        try:
            with reporting_full_disk(Path("data")):  # turns a full disk into a plain error message
                return super().invoke(ctx)
        except (GuessWhatError, OSError) as error:
            raise click.ClickException(_shortened(str(error))) from error


def run_stage(stage: str) -> None:
    """Make all the jobs of a DVC stage, such as `oracle` or `rl@dynamic`."""

    def jobs_of(params: Params) -> list[Job]:
        kind, _, entry = stage.partition("@")
        # Raise an error for rl@NAME if params.yaml lacks NAME. The stage would otherwise silently do nothing.
        if entry:
            section = "methods" if kind == "rl" else "questioners"
            params.check_entry(section, entry)
        return [job for job in all_jobs(params) if job.stage == stage]

    with steady_params(jobs_of) as (params, jobs):
        make(params, jobs)


def run_job_by_hand(job: Job) -> None:
    """Make one job in this process, for someone who starts the jobs with a scheduler of their own."""
    make(load_params(), [job], in_this_process=True)


@contextmanager
def steady_params(
    jobs_of: Callable[[Params], list[Job]], watch_everything: bool = False
) -> Iterator[tuple[Params, list[Job]]]:
    """Yield the settings and the stage's jobs. Raise an error at the end if the jobs' keys have changed.

    DVC records a stage's dependencies as it finds them when the stage has ended. After an edit in the
    meantime it would pair the new dependencies with the old results, and skip the stage from then on. DVC
    records nothing for a stage that fails, so the error prevents this. The finished jobs stay stored.

    `jobs_of` lists the stage's jobs for given settings. A stage that also computes something outside any job
    passes `watch_everything`. Then any change to params.yaml or the code counts, even if no key changes.
    """
    params = load_params()
    jobs = jobs_of(params)
    # One record of the settings, code and data behind all these jobs, to compare with at the end.
    origin_before = present_key_calculator().combined_origin(params, jobs)
    code_before = _hashes_of_all_code() if watch_everything else None

    yield params, jobs

    keys_after = present_key_calculator()
    params_after = load_params()
    jobs_after = jobs_of(params_after)
    changes = origin_before.differences(keys_after.combined_origin(params_after, jobs_after))
    if changes:
        raise _changed_meanwhile(", ".join(changes[:_MAX_CHANGES_NAMED]))
    if watch_everything:
        # Settings compare as equal if only the order of the methods differs, but the lists of jobs do not.
        has_new_params = params_after != params or jobs_after != jobs
        if has_new_params or _hashes_of_all_code() != code_before:
            raise _changed_meanwhile("params.yaml or the code")
    dvc_stage = os.environ.get("DVC_STAGE")  # DVC sets this variable for the stage that it runs
    if dvc_stage and _is_fingerprint_outdated(dvc_stage, keys_after, params):
        raise _changed_meanwhile("a setting, a plug-in or your data")


def write_fingerprints(params: Params) -> None:
    """Write the fingerprint of each stage that has one, and delete those of stages that no longer exist."""
    fingerprints = _StageFingerprints(present_key_calculator(), params)
    hashes = {_fingerprint_file(stage): fingerprints.hash_of(stage) for stage in fingerprints.stages}
    for file in set(paths.INPUTS.glob("*")) - hashes.keys():
        file.unlink()
    for file, fingerprint in hashes.items():
        write_json(file, "fingerprint", {"hash": fingerprint})


class _StageFingerprints:
    """Computes the stages' fingerprints, which cover the parts of the jobs' keys that DVC cannot see.

    If a setting holds the path of the user's data or plug-in, DVC watches the setting but not the file. DVC
    also misses some changes to the settings themselves, such as a new order of a mapping. Our own code and
    the jobs' inputs are left out of the fingerprints, because DVC does watch those.
    """

    def __init__(self, keys: KeyCalculator, params: Params) -> None:
        self.key_calculator = keys
        self.params = params
        self.jobs = sorted(all_jobs(params), key=lambda job: job.name)
        self.stages_with_jobs = {job.stage for job in self.jobs}
        self.stages = self.stages_with_jobs | {"evaluate"}  # the stages that have a fingerprint
        # `guesswhat run --force` lists the results that it throws away. Each fingerprint includes the hash of
        # that list, so that DVC's run cache does not restore those results.
        self.rejected_results = digest(project_store().rejected)

    def hash_of(self, stage: str) -> str:
        """Return the fingerprint of one of `stages`."""
        if stage == "evaluate":
            # This stage gathers the results of all other stages but `agent`, so it depends on all their
            # fingerprints. It also depends on the order of the methods, which is that of the report's rows.
            earlier = {name: self.hash_of(name) for name in self.stages_with_jobs - {"agent"}}
            return value_hash([earlier, *self.params.methods, *self.params.questioners])

        parts = []
        for job in self.jobs:
            if job.stage == stage:
                origin = self.key_calculator.origin(job, recipe_of(job, self.params))
                parts.append([origin.settings, origin.plugins, origin.data])
        return value_hash([parts, self.rejected_results])


def _is_fingerprint_outdated(stage: str, keys: KeyCalculator, params: Params) -> bool:
    """Return whether the stage's fingerprint now differs from the one written before the stage began.

    DVC would then record the old fingerprint beside results that were made from newer files.
    """
    if stage == "pages":  # dvc.yaml gives the stage `pages` the fingerprint of `evaluate`
        stage = "evaluate"
    fingerprints = _StageFingerprints(keys, params)
    if stage not in fingerprints.stages:
        return False
    written = read_json(_fingerprint_file(stage), "fingerprint").get("hash")
    return fingerprints.hash_of(stage) != written


def _fingerprint_file(stage: str) -> Path:
    return paths.INPUTS / f"{stage}.json"


def _hashes_of_all_code() -> list[str]:
    return [digest(paths.PACKAGE), digest(Path("stages"))]


def _changed_meanwhile(what: str) -> GuessWhatError:
    return GuessWhatError(f"{what} changed meanwhile; run it again")


def _shortened(message: str) -> str:
    """Return the first lines of an error message. If there are more, save the whole message in a file."""
    lines = message.splitlines()
    if len(lines) <= _MAX_ERROR_LINES:
        return "\n".join(lines)
    file = paths.path_in_users_project(paths.ERRORS)
    write_text(file, f"{message}\n")
    ending = f"... and {len(lines) - _MAX_ERROR_LINES} more lines, in {file}"
    return "\n".join([*lines[:_MAX_ERROR_LINES], ending])
