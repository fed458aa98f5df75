"""The `other_oracle` stage."""

from dataclasses import replace

import click

from guesswhat.data.games import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import pick_device
from guesswhat.models.storage import save_model
from guesswhat.training.oracle import train_oracle
from stages import paths
from stages.params import load_params
from stages.resuming import resuming
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train an Oracle from another seed. No agent learns with it, so it shows a private code."""
    params, vocabulary = load_params(), Vocabulary.load(paths.VOCABULARY)
    device = pick_device(params.device)
    settings = replace(params.oracle, seed=params.oracle.seed + 1)
    with resuming("other_oracle", device) as checkpoints:
        train, valid = (Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid"))
        oracle, curve = train_oracle(train, valid, vocabulary, settings, device, checkpoints)
        save_model(oracle, vocabulary, paths.OTHER_ORACLE)
        curve.save(paths.OTHER_ORACLE)


if __name__ == "__main__":
    main()
