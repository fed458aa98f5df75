"""The `guesser` stage."""

import click

from guesswhat.training.guesser import train_guesser
from stages import paths
from stages.params import load_params
from stages.pretraining import pretrain
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train the Guesser on the successful games."""
    params = load_params()
    pretrain(train_guesser, params, paths.GUESSER, settings=params.guesser)


if __name__ == "__main__":
    main()
