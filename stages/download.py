"""Generate, download or find the raw files, and record where they are."""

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
    from guesswhat.data.sources.acquire import acquire

    settings = attempt.settings
    data = settings["data"]
    source = acquire(data, settings["download"], attempt.output, settings["reads pictures"], paths.at_home())
    if data.source == "demo":  # the generated scenes lie beside this record
        source = replace(source, folder=paths.ACQUIRED.as_posix())
    source.save(attempt.output)


def _is_forced() -> bool:
    """Return whether DVC was given `--force`, of which it tells its stages nothing."""
    if "DVC_STAGE" not in os.environ:
        return False
    parents = psutil.Process().parents()[:2]  # a shell may stand between DVC and this process
    return any(
        {"--force", "-f"} & set(parent.cmdline()) for parent in parents if "dvc" in str(parent.cmdline())
    )


@click.command(cls=Stage)
def main() -> None:
    """Get the raw files. A key cannot see a change on a server, so `dvc repro --force` gets them again."""
    with steady_params(lambda params: [DOWNLOAD]) as (params, jobs):
        if params.downloads and _is_forced():
            attempt = Survey(params, jobs).new_attempt(DOWNLOAD)
            attempt.store.discard(attempt.store.result(attempt.origin.key))
        make(params, jobs)


if __name__ == "__main__":
    main()
