"""The `guesser` stage."""

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.training.pretraining.guesser import train_guesser
from stages.common.pretraining import Recipe, pretrain
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train the Guesser on the successful games."""
    params = load_params()
    pretrain(params, paths.GUESSER, Recipe(train_guesser, params.seeded(params.guesser)))


if __name__ == "__main__":
    main()
