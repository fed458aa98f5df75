"""The `features` stage."""

from pathlib import Path

import click

from guesswhat.data.extraction import extract_features
from guesswhat.data.source import Source
from guesswhat.data.table import read_pictures
from guesswhat.device import pick_device
from stages import paths
from stages.params import load_params
from stages.refetch import restore_pictures
from stages.resuming import resuming
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Compute each picture's image vector."""
    params, folder = load_params(), Path(Source.load(paths.RAW, paths.at_home()).folder)
    settings, device = params.features_at_home, pick_device(params.device)
    with resuming("features", device) as checkpoints:
        pictures = read_pictures(paths.GAMES)
        restore_pictures(params, folder, pictures)
        extract_features(pictures, folder, settings, device, params.workers, checkpoints).save(paths.FEATURES)


if __name__ == "__main__":
    main()
