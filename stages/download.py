"""The `download` stage."""

import click

from guesswhat.data.acquire import acquire
from guesswhat.timing import timed
from stages import paths
from stages.params import load_params
from stages.wiring import Stage


@click.command(cls=Stage)
@timed(paths.timing("download"))
def main() -> None:
    """Generate, download or find the raw files, and record where they are."""
    params = load_params()
    acquire(
        params.data, params.download, paths.RAW, params.features.backbone != "none", paths.at_home()
    ).save(paths.RAW)


if __name__ == "__main__":
    main()
