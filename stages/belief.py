"""The `belief` stage."""

from dataclasses import replace

import click

from guesswhat.data.games import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import pick_device
from guesswhat.models.storage import save_model
from guesswhat.training.guesser import train_guesser
from stages import paths
from stages.params import load_params
from stages.resuming import resuming
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Train the Guesser that keeps a belief, with the sizes and schedule of `guesser`."""
    params, vocabulary = load_params(), Vocabulary.load(paths.VOCABULARY)
    device = pick_device(params.device)
    settings = replace(params.guesser, model="belief")
    with resuming("belief", device) as checkpoints:
        train, valid = (Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid"))
        guesser, curve = train_guesser(train, valid, vocabulary, settings, device, checkpoints)
        save_model(guesser, vocabulary, paths.BELIEF)
        curve.save(paths.BELIEF)


if __name__ == "__main__":
    main()
