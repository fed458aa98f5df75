"""The `oracle` stage."""

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.training.pretraining.oracle import train_oracle
from stages.common.pretraining import Recipe, pretrain
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train the Oracle on the recorded answers."""
    params = load_params()
    pretrain(params, paths.ORACLE, Recipe(train_oracle, params.seeded(params.oracle)))


if __name__ == "__main__":
    main()
