"""What the stages that pretrain a model share."""

from collections.abc import Callable
from pathlib import Path

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.models.common.base import Model
from guesswhat.models.common.storage import save_model
from guesswhat.runtime.device import pick_device
from guesswhat.storage.curve import Curve
from stages.common.resuming import resuming


def pretrain(train: Callable[..., tuple[Model, Curve]], params: Params, folder: Path, **own: object) -> None:
    """Call `train` with the games and its `own` arguments. `folder` has the stage's name."""
    vocabulary, device = Vocabulary.load(paths.VOCABULARY), pick_device(params.device)
    with resuming(folder.name, device) as checkpoints:
        games = (Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid"))
        model, curve = train(*games, vocabulary, device=device, checkpoints=checkpoints, **own)
        save_model(model, vocabulary, folder)
        curve.save(folder)
