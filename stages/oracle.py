"""The `oracle` stage."""

import click

from guesswhat.training.oracle import train_oracle
from stages import paths
from stages.params import load_params
from stages.pretraining import pretrain
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train the Oracle on the recorded answers."""
    params = load_params()
    pretrain(train_oracle, params, paths.ORACLE, settings=params.oracle)


if __name__ == "__main__":
    main()
