"""The `rl` stage."""

from collections.abc import Iterator

import click

from guesswhat.config import paths
from guesswhat.config.settings import rules_of
from guesswhat.jobs.progress import Job
from guesswhat.jobs.stage import Stage, long
from guesswhat.jobs.tasks import Task
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import read_json


def work(job: Job) -> Iterator[None]:
    from guesswhat.data.games.crops import Crops
    from guesswhat.data.games.features import Features
    from guesswhat.data.games.tensors import Games
    from guesswhat.data.games.vocabulary import Vocabulary
    from guesswhat.data.provenance.published import is_real_set, published_curve
    from guesswhat.game.batch import Batch
    from guesswhat.game.players import Players
    from guesswhat.jobs.training import resuming
    from guesswhat.models.common.storage import save_model
    from guesswhat.runtime.device import set_threads
    from guesswhat.training.rl.run import one_game_a_picture, train_rl

    params, (_, name, seed), curve = job.params, job.task, Curve()
    assert seed is not None
    method, device = params.methods[name], job.device()
    vocabulary, features = Vocabulary.load(paths.VOCABULARY), Features.load(paths.FEATURES)
    oracle, qgen, guesser = (
        paths.models(seed) / own for own in ("oracle", "qgen", method.guesser or "guesser")
    )
    players = Players.load(vocabulary, oracle, qgen, guesser, params.model_plugins).to(device)
    crops = Crops.load()
    pictures = one_game_a_picture(Games.load(paths.GAMES, "train", vocabulary, crops), features, device)
    valid = Batch.of(Games.load(paths.GAMES, "valid", vocabulary, crops), features, device, seed)
    published = published_curve(name) if is_real_set(read_json(paths.SUMMARY, "summary")) else None
    set_threads(params.rl.threads)
    with resuming(job, device) as checkpoints:
        settings = method, params.game, params.rl, seed
        yield from train_rl(
            players, pictures, valid, *settings, curve, job.task.name, checkpoints, published, vocabulary
        )
        for player in players:
            save_model(player, vocabulary, job.output, rules_of(method, params.game).decoding)
        curve.save(job.output)


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int)
def main(method: str, seed: int) -> None:
    """Train QGen and the Guesser by self-play."""
    long(Task("rl", method, seed), work)


if __name__ == "__main__":
    main()
