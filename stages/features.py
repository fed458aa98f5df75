"""The `features` stage."""

from pathlib import Path

import click

from guesswhat.data.extraction import extract_features
from guesswhat.data.source import Source
from guesswhat.data.table import read_pictures
from guesswhat.device import pick_device
from guesswhat.timing import timed
from stages import paths
from stages.params import load_params
from stages.wiring import Stage


@click.command(cls=Stage)
@timed(paths.timing("features"))
def main() -> None:
    """Compute each picture's image vector."""
    params = load_params()
    pictures, folder = read_pictures(paths.GAMES), Path(Source.load(paths.RAW).folder)
    features = extract_features(pictures, folder, params.features, pick_device(params.device), params.workers)
    features.save(paths.FEATURES)


if __name__ == "__main__":
    main()
