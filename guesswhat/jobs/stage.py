"""How a stage's script runs, under DVC or by hand."""

import atexit
import gc
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_params
from guesswhat.jobs.attempt import present_keys, show_progress
from guesswhat.jobs.make import make
from guesswhat.storage.formats import read_json, write_json, write_text, writing
from guesswhat.storage.hashing import digest, value_hash
from guesswhat.storage.keys.current import Keys
from guesswhat.storage.keys.job import Job, all_jobs
from guesswhat.storage.keys.recipes import recipe_of
from guesswhat.storage.keys.workspace import project_store

UNDER_LAUNCHER = "GUESSWHAT_RUN"  # this variable is set for the `dvc repro` that ends `guesswhat run`
_LINES = 40


class Stage(click.Command):
    """A command that shows progress on the terminal, and errors without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        show_progress()
        atexit.register(gc.freeze)  # collecting torch's objects at exit takes a second
        try:
            with writing(Path("data")):
                return super().invoke(ctx)
        except (GuessWhatError, OSError) as error:
            lines = str(error).splitlines()
            if len(lines) > _LINES:
                whole = paths.at_home(paths.FAULTS)
                write_text(whole, f"{error}\n")
                lines[_LINES:] = [f"... and {len(lines) - _LINES} more lines, in {whole}"]
            raise click.ClickException("\n".join(lines)) from error


def make_stage(stage: str) -> None:
    """Make all the jobs of a DVC stage, such as `oracle` or `rl@dynamic`."""

    def jobs_of(params: Params) -> list[Job]:
        kind, _, entry = stage.partition("@")
        if entry:
            params.check_entry("methods" if kind == "rl" else "questioners", entry)
        return [job for job in all_jobs(params) if job.stage == stage]

    with steady_params(jobs_of) as (params, jobs):
        make(params, jobs)


def make_by_hand(job: Job) -> None:
    """Make one job in this process, for someone who starts the jobs with a scheduler of their own."""
    make(load_params(), [job], in_this_process=True)


@contextmanager
def steady_params(
    jobs_of: Callable[[Params], list[Job]], whole: bool = False
) -> Iterator[tuple[Params, list[Job]]]:
    """Yield the settings and the jobs that they ask for. Fail at the end if those jobs' keys have changed.

    DVC records the dependencies that it finds when a stage has ended. They must be those that the stage
    worked from, or DVC would later skip the stage by mistake. No finished job is lost by the failure.
    A stage that also works outside any job passes `whole`. Then any change to params.yaml or the code counts.
    """

    def code() -> list[str]:
        return [digest(paths.PACKAGE), digest(Path("stages"))] if whole else []

    params = load_params()
    jobs = jobs_of(params)
    began = present_keys().combined_origin(params, jobs)
    code_then = code()
    yield params, jobs
    keys = present_keys()
    now = load_params()
    changed = began.differences(keys.combined_origin(now, jobs_of(now)))
    if whole and not changed and (now, jobs_of(now), code()) != (params, jobs, code_then):
        changed = ["params.yaml or the code"]
    if "DVC_STAGE" in os.environ and not changed:
        changed = _outdated_fingerprint(keys, params, os.environ["DVC_STAGE"])
    if changed:
        raise GuessWhatError(f"{', '.join(changed[:5])} changed meanwhile; run it again")


def write_fingerprints(params: Params) -> None:
    """Write, for each stage, a file that changes with whatever dvc.yaml cannot list."""
    files = {
        paths.INPUTS / f"{stage}.json": found
        for stage, found in _fingerprints(present_keys(), params).items()
    }
    for file in set(paths.INPUTS.glob("*")) - files.keys():
        file.unlink()
    for file, found in files.items():
        write_json(file, "fingerprint", {"hash": found})


def _fingerprints(keys: Keys, params: Params) -> dict[str, str]:
    """DVC cannot follow a setting to the user's files, and it ignores the order of a mapping."""
    parts = defaultdict(list)
    for job in sorted(all_jobs(params), key=lambda job: job.name):
        origin = keys.origin(job, recipe_of(job, params))
        parts[job.stage].append([origin.settings, origin.plugins, origin.data])
    # After `guesswhat run --force`, DVC's run cache must not restore the results that were thrown away.
    rejected = digest(project_store().rejected)
    hashes = {stage: value_hash([content, rejected]) for stage, content in parts.items()}
    before_report = {stage: found for stage, found in hashes.items() if stage != "agent"}
    return hashes | {"evaluate": value_hash([before_report, *params.methods, *params.questioners])}


def _outdated_fingerprint(keys: Keys, params: Params, stage: str) -> list[str]:
    """Name the stage's fingerprint if the user's files have changed since the stage `inputs` wrote it."""
    name = "evaluate" if stage == "pages" else stage
    now = _fingerprints(keys, params).get(name)
    if now is None or now == read_json(paths.INPUTS / f"{name}.json", "fingerprint").get("hash"):
        return []
    return ["a setting, a plug-in or your data"]
