"""The `belief` stage."""

from dataclasses import replace

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.training.pretraining.guesser import train_guesser
from stages.common.pretraining import pretrain
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train the Guesser that keeps a belief, with the sizes and rates of `guesser`."""
    params = load_params()
    pretrain(train_guesser, params, paths.BELIEF, settings=replace(params.guesser, model="belief"))


if __name__ == "__main__":
    main()
