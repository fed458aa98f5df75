"""The `belief` stage."""

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.training.pretraining.guesser import train_guesser
from stages.common.pretraining import Recipe, pretrain
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train the Guesser that keeps a belief, with the sizes and rates of `guesser`."""
    params = load_params()
    pretrain(params, paths.BELIEF, Recipe(train_guesser, params.seeded(params.guesser.of_kind("belief"))))


if __name__ == "__main__":
    main()
