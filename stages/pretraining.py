"""What the stages that pretrain a model share."""

from collections.abc import Callable
from pathlib import Path

from guesswhat.curve import Curve
from guesswhat.data.games import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import pick_device
from guesswhat.models.base import Model
from guesswhat.models.storage import save_model
from stages import paths
from stages.params import Params
from stages.resuming import resuming


def pretrain(train: Callable[..., tuple[Model, Curve]], params: Params, folder: Path, **own: object) -> None:
    """Call `train` with the games and its `own` arguments. `folder` has the stage's name."""
    vocabulary, device = Vocabulary.load(paths.VOCABULARY), pick_device(params.device)
    with resuming(folder.name, device) as checkpoints:
        games = (Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid"))
        model, curve = train(*games, vocabulary, device=device, checkpoints=checkpoints, **own)
        save_model(model, vocabulary, folder)
        curve.save(folder)
