"""What the stages that pretrain a model share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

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


class Recipe(NamedTuple):
    train: Callable[..., tuple[Model, Curve]]
    settings: PretrainSettings


def pretrain(params: Params, folder: Path, recipe: Recipe) -> None:
    """Do the stage that has the name of `folder`."""
    with Progress(Task(folder.name)).held() as progress:
        if not progress.is_finished:
            train_models(params, progress, {folder: recipe})
        progress.deliver()


def train_models(params: Params, progress: Progress, recipes: Mapping[Path, Recipe]) -> None:
    """Train a model for each folder, one after another, and finish the task."""
    vocabulary, device = Vocabulary.load(paths.VOCABULARY), pick_device(params.device)
    with resuming(progress, device) as checkpoints:
        games = [Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid")]
        for folder, (train, settings) in recipes.items():
            checkpoints.prefix = f"{folder.name}-" if len(recipes) > 1 else ""
            with threads(settings.threads):
                model, curve = train(
                    *games, vocabulary, settings=settings, device=device, checkpoints=checkpoints
                )
            save_model(model, vocabulary, progress.outputs / folder)
            curve.save(progress.outputs / folder)
