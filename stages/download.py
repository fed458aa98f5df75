"""The stage `download`: generate, download or find the raw games and pictures, and record where they are.

`main` only names the *jobs* (pieces of work) that it wants. For each job without a stored result, the
pipeline imports this script by its name, and calls `work` with an `Attempt`: the job's settings, inputs and
output path. `work` imports slow modules itself, so a finished stage ends quickly. See stages/__init__.py.
"""

import os
from dataclasses import replace

import click
import psutil

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.make import make
from guesswhat.jobs.stage import Stage, steady_params
from guesswhat.jobs.survey import Survey
from guesswhat.storage.keys.job import DOWNLOAD


def work(attempt: Attempt) -> None:
    """Get the raw files, and write source.json, which tells the later jobs where they are."""
    from guesswhat.data.sources.acquire import acquire

    data = attempt.settings["data"]
    source = acquire(
        data,
        attempt.settings["download"],
        attempt.output,
        with_pictures=attempt.settings["reads pictures"],
        home=paths.path_in_users_project(),  # the folder from which a relative `data.path` starts
    )
    if data.source == "demo":
        # The demo's generated pictures lie in `attempt.output`, which is temporary. So record data/acquired,
        # where that output will end up.
        source = replace(source, folder=paths.ACQUIRED.as_posix())
    source.save(attempt.output)


@click.command(cls=Stage)
def main() -> None:
    """Get the raw files. A change on a server goes unnoticed, so `dvc repro --force` gets them again."""
    # `steady_params` loads params.yaml, and fails at the end if this job's settings or code have changed.
    with steady_params(lambda params: [DOWNLOAD]) as (params, jobs):
        if params.downloads and _is_dvc_forced():
            # Delete the stored result, or `make` would reuse it. The attempt is made only to learn the key
            # under which that result is stored.
            attempt = Survey(params, jobs).new_attempt(DOWNLOAD)
            stored_result = attempt.store.result(attempt.origin.key)
            attempt.store.discard(stored_result)
        make(params, jobs)


def _is_dvc_forced() -> bool:
    """Return whether DVC started this stage with `--force`."""
    # DVC tells a stage only its name, in DVC_STAGE. So the flag is read from the parent's command line.
    if "DVC_STAGE" not in os.environ:
        return False
    for parent in psutil.Process().parents()[:2]:  # a shell may stand between DVC and this process
        arguments = parent.cmdline()
        is_dvc = any("dvc" in argument for argument in arguments)
        if is_dvc and ("--force" in arguments or "-f" in arguments):
            return True
    return False


if __name__ == "__main__":
    main()
