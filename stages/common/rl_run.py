"""One RL run, as the `rl` stage and the launcher both train it."""

from collections.abc import Iterator

import torch

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.config.settings import MethodSettings, rules_of
from guesswhat.data.games.features import Features
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.data.provenance.published import is_real_set, published_curve
from guesswhat.models.common.storage import save_model
from guesswhat.runtime.device import pick_device
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.players import Players
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import read_json
from guesswhat.training.rl.run import one_game_a_picture, train_rl
from stages.common.live import resuming
from stages.common.progress import Progress


def starting_point(
    params: Params, method: MethodSettings, seed: int, vocabulary: Vocabulary, device: torch.device
) -> tuple[Players, Batch, Batch]:
    """Return the pretrained players, the training pictures and the validation games."""
    models = (params.pretrained(seed) / name for name in ("oracle", "qgen", method.guesser or "guesser"))
    oracle, qgen, guesser = models
    features = Features.load(paths.FEATURES)
    return (
        Players.load(vocabulary, oracle, qgen, guesser, params.model_plugins).to(device),
        one_game_a_picture(Games.load(paths.GAMES, "train", vocabulary), features, device),
        Batch.of(Games.load(paths.GAMES, "valid", vocabulary), features, device),
    )


def train(params: Params, progress: Progress, alone: bool = True) -> Iterator[None]:
    """Train one run, yielding after each step. It is `alone` unless runs take turns in this process."""
    (_, name, seed), curve = progress.task, Curve()
    device, vocabulary, method = (
        pick_device(params.device),
        Vocabulary.load(paths.VOCABULARY),
        params.methods[name],
    )
    torch.set_num_threads(params.rl.threads or torch.get_num_threads())
    players, pictures, valid = starting_point(params, method, seed, vocabulary, device)
    settings, folder = (method, params.game, params.rl), progress.outputs / paths.run(name, seed)
    published = published_curve(name) if is_real_set(read_json(paths.SUMMARY, "summary")) else None
    with resuming(progress, device, alone) as checkpoints:
        yield from train_rl(
            players, pictures, valid, *settings, seed, curve, progress.task.name, checkpoints, published
        )
        for player in players if params.rl.pretraining == "own" else (players.qgen, players.guesser):
            save_model(player, vocabulary, folder, rules_of(method, params.game).decoding)
        curve.save(folder)
