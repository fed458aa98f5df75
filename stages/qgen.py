"""The `qgen` stage."""

import click

from guesswhat.data.features import Features
from guesswhat.data.games import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import pick_device
from guesswhat.models.storage import save_model
from guesswhat.training.qgen import train_qgen
from stages import paths
from stages.params import load_params
from stages.resuming import resuming
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train QGen on the questions of the successful games."""
    params, vocabulary = load_params(), Vocabulary.load(paths.VOCABULARY)
    device, features = pick_device(params.device), Features.load(paths.FEATURES)
    with resuming("qgen", device) as checkpoints:
        train, valid = (Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid"))
        qgen, curve = train_qgen(train, valid, vocabulary, features, params.qgen, device, checkpoints)
        save_model(qgen, vocabulary, paths.QGEN)
        curve.save(paths.QGEN)


if __name__ == "__main__":
    main()
