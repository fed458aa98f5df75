"""The `download` stage."""

import click

from guesswhat.config import paths
from guesswhat.data.sources.acquire import acquire
from guesswhat.jobs.stage import Stage, short
from guesswhat.jobs.tasks import DOWNLOAD


@click.command(cls=Stage)
def main() -> None:
    """Generate, download or find the raw files, and record where they are."""
    with short(DOWNLOAD) as params:
        sees = params.reads_pictures
        acquire(params.data, params.download, paths.ACQUIRED, sees, paths.at_home()).save(paths.ACQUIRED)


if __name__ == "__main__":
    main()
