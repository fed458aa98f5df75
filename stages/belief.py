"""The `belief` stage."""

from dataclasses import replace

import click

from guesswhat.training.guesser import train_guesser
from stages import paths
from stages.params import load_params
from stages.pretraining import pretrain
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train the Guesser that keeps a belief, with the sizes and schedule of `guesser`."""
    params = load_params()
    pretrain(train_guesser, params, paths.BELIEF, settings=replace(params.guesser, model="belief"))


if __name__ == "__main__":
    main()
