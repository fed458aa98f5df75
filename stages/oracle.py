"""The `oracle` stage."""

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
    """Train the Oracle on the recorded answers."""
    params, vocabulary = load_params(), Vocabulary.load(paths.VOCABULARY)
    device = pick_device(params.device)
    with resuming("oracle", device) as checkpoints:
        train, valid = (Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid"))
        oracle, curve = train_oracle(train, valid, vocabulary, params.oracle, device, checkpoints)
        save_model(oracle, vocabulary, paths.ORACLE)
        curve.save(paths.ORACLE)


if __name__ == "__main__":
    main()
