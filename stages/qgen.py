"""The `qgen` stage."""

from functools import partial

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.data.games.features import Features
from guesswhat.training.pretraining.qgen import train_qgen
from stages.common.pretraining import Recipe, pretrain
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train QGen on the questions of the successful games."""
    params, train = load_params(), partial(train_qgen, features=Features.load(paths.FEATURES))
    pretrain(params, paths.QGEN, Recipe(train, params.seeded(params.qgen)))


if __name__ == "__main__":
    main()
