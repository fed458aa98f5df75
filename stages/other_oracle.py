"""The `other_oracle` stage."""

from dataclasses import replace

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.training.pretraining.oracle import train_oracle
from stages.common.pretraining import Recipe, pretrain
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train a second Oracle, from another seed. Only evaluation uses it."""
    params = load_params()
    settings = replace(params.oracle, seed=params.oracle.seed + 1)
    pretrain(params, paths.OTHER_ORACLE, Recipe(train_oracle, settings))


if __name__ == "__main__":
    main()
