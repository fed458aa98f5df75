"""One RL run, as the `rl` stage and the launcher both train it."""

from collections.abc import Iterator
from pathlib import Path

import torch

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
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
from guesswhat.storage.timing import timed
from guesswhat.training.rl.run import one_game_a_picture, train_rl
from stages.common.live import LiveCheckpoints
from stages.common.progress import progress_folder


def starting_point(
    params: Params, method: MethodSettings, vocabulary: Vocabulary, device: torch.device
) -> tuple[Players, Batch, Batch]:
    """Return the pretrained players, the training pictures and the validation games."""
    guesser = paths.BELIEF if method.guesser == "belief" else paths.GUESSER
    features = Features.load(paths.FEATURES)
    return (
        Players.load(vocabulary, paths.ORACLE, paths.QGEN, guesser, params.model_plugins).to(device),
        one_game_a_picture(Games.load(paths.GAMES, "train", vocabulary), features, device),
        Batch.of(Games.load(paths.GAMES, "valid", vocabulary), features, device),
    )


def train(params: Params, method: str, seed: int, progress: Path, alone: bool = True) -> Iterator[None]:
    """Train one run, yielding after each step, and leave it in `progress` as `run/` and `timing.json`.

    It is `alone` unless runs take turns in this process.
    """
    device, vocabulary = pick_device(params.device), Vocabulary.load(paths.VOCABULARY)
    torch.set_num_threads(params.rl.threads or torch.get_num_threads())
    (players, pictures, valid), curve = (
        starting_point(params, params.methods[method], vocabulary, device),
        Curve(),
    )
    settings = params.methods[method], params.game, params.rl
    checkpoints, folder = LiveCheckpoints(progress, device, f"{method}-{seed}"), progress / "run"
    published = published_curve(method) if is_real_set(read_json(paths.SUMMARY, "summary")) else None
    with timed(progress / "timing.json", alone, lambda: checkpoints.resumed_seconds):  # written last
        yield from train_rl(
            players, pictures, valid, *settings, seed, curve, f"rl@{method}-{seed}", checkpoints, published
        )
        if progress_folder("rl", method, seed) != progress:
            raise GuessWhatError(
                f"rl@{method}-{seed}: its inputs or code changed while it trained; run it again"
            )
        decoding = rules_of(params.methods[method], params.game).decoding
        save_model(players.qgen, vocabulary, folder, decoding)
        save_model(players.guesser, vocabulary, folder, decoding)
        curve.save(folder)
