"""The `download` stage."""

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.data.sources.acquire import acquire
from guesswhat.storage.timing import timed
from stages.common.home import at_home
from stages.common.wiring import Stage


@click.command(cls=Stage)
@timed(paths.timing("download"))
def main() -> None:
    """Generate, download or find the raw files, and record where they are."""
    params = load_params()
    acquire(params.data, params.download, paths.RAW, params.features.backbone != "none", at_home()).save(
        paths.RAW
    )


if __name__ == "__main__":
    main()
