"""The `qgen` stage."""

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.data.games.features import Features
from guesswhat.training.pretraining.qgen import train_qgen
from stages.common.pretraining import pretrain
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train QGen on the questions of the successful games."""
    params = load_params()
    pretrain(train_qgen, params, paths.QGEN, settings=params.qgen, features=Features.load(paths.FEATURES))


if __name__ == "__main__":
    main()
