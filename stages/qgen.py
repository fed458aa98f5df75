"""The `qgen` stage."""

import click

from guesswhat.data.features import Features
from guesswhat.training.qgen import train_qgen
from stages import paths
from stages.params import load_params
from stages.pretraining import pretrain
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train QGen on the questions of the successful games."""
    params = load_params()
    pretrain(train_qgen, params, paths.QGEN, settings=params.qgen, features=Features.load(paths.FEATURES))


if __name__ == "__main__":
    main()
