"""The `rl` stage."""

import click

from guesswhat.data.features import Features
from guesswhat.data.games import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import pick_device
from guesswhat.models.storage import save_model
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.players import Players
from guesswhat.training.rl import one_game_a_picture, train_rl
from stages import paths
from stages.params import load_params
from stages.wiring import Stage


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int)
def main(method: str, seed: int) -> None:
    """Train QGen and the Guesser by self-play, with one entry of `methods` and one seed."""
    params, vocabulary = load_params(), Vocabulary.load(paths.VOCABULARY)
    device, features = pick_device(params.device), Features.load(paths.FEATURES)
    players = Players.load(vocabulary, paths.ORACLE, paths.QGEN, paths.GUESSER).to(device)
    pictures = one_game_a_picture(Games.load(paths.GAMES, "train", vocabulary), features, device)
    valid = Batch.of(Games.load(paths.GAMES, "valid", vocabulary), features, device)
    curve = train_rl(players, pictures, valid, params.methods[method], params.game, params.rl, seed)
    save_model(players.qgen, vocabulary, paths.run(method, seed))
    save_model(players.guesser, vocabulary, paths.run(method, seed))
    curve.save(paths.run(method, seed))


if __name__ == "__main__":
    main()
