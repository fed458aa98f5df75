"""What the stages that pretrain a model share."""

from collections.abc import Callable
from pathlib import Path

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.config.settings import PretrainSettings
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.models.common.base import Model
from guesswhat.models.common.storage import save_model
from guesswhat.runtime.device import pick_device, threads
from guesswhat.storage.curve import Curve
from stages.common.live import resuming
from stages.common.progress import Progress
from stages.common.tasks import Task


def pretrain(
    train: Callable[..., tuple[Model, Curve]],
    params: Params,
    folder: Path,
    settings: PretrainSettings,
    **own: object,
) -> None:
    """Call `train` with the games and its `own` arguments. `folder` has the stage's name."""
    with Progress(Task(folder.name)).held() as progress:
        if not progress.is_finished:
            vocabulary, device = Vocabulary.load(paths.VOCABULARY), pick_device(params.device)
            with threads(settings.threads), resuming(progress, device) as checkpoints:
                games = (Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid"))
                model, curve = train(
                    *games, vocabulary, settings=settings, device=device, checkpoints=checkpoints, **own
                )
                save_model(model, vocabulary, progress.outputs / folder)
                curve.save(progress.outputs / folder)
        progress.deliver()
