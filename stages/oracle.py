"""The `oracle` stage."""

import click

from guesswhat.data.games import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import pick_device
from guesswhat.models.storage import save_model
from guesswhat.timing import timed
from guesswhat.training.oracle import train_oracle
from stages import paths
from stages.params import load_params
from stages.wiring import Stage


@click.command(cls=Stage)
@timed(paths.timing("oracle"))
def main() -> None:
    """Train the Oracle on the recorded answers."""
    params, vocabulary = load_params(), Vocabulary.load(paths.VOCABULARY)
    train, valid = (Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid"))
    oracle, curve = train_oracle(train, valid, vocabulary, params.oracle, pick_device(params.device))
    save_model(oracle, vocabulary, paths.ORACLE)
    curve.save(paths.ORACLE)


if __name__ == "__main__":
    main()
