"""The `other_oracle` stage."""

from dataclasses import replace

import click

from guesswhat.training.oracle import train_oracle
from stages import paths
from stages.params import load_params
from stages.pretraining import pretrain
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train an Oracle from another seed. No agent learns with it, so it shows a private code."""
    params = load_params()
    settings = replace(params.oracle, seed=params.oracle.seed + 1)
    pretrain(train_oracle, params, paths.OTHER_ORACLE, settings=settings)


if __name__ == "__main__":
    main()
