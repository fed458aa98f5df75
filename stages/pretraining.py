"""What the three pretraining stages share: load the games, train with checkpoints, and save the model."""

import logging
from collections.abc import Callable

from guesswhat.config import paths
from guesswhat.data.features import Crops
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import threads
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.checkpointing import resuming
from guesswhat.models.base import Model
from guesswhat.models.saving import save_model
from guesswhat.storage.curve import Curve

log = logging.getLogger(__name__)


def pretrain(attempt: Attempt, train_model: Callable[..., tuple[Model, Curve]]) -> None:
    settings = attempt.settings[attempt.job.script]
    vocabulary = Vocabulary.load(attempt.project / paths.VOCABULARY)
    device = attempt.device()
    with resuming(attempt, device) as checkpoints, threads(settings.threads):
        crops = Crops.load(attempt.project)
        train = Games.load(attempt.project / paths.GAMES, "train", vocabulary, crops)
        valid = Games.load(attempt.project / paths.GAMES, "valid", vocabulary, crops)
        model, curve = train_model(
            train, valid, vocabulary, settings=settings, device=device, checkpoints=checkpoints
        )
        save_model(model, vocabulary, attempt.output)
        curve.save(attempt.output)
    if len(curve.epochs) - curve.best_epoch < settings.patience:
        log.warning("%s: stopped by the limit on its epochs, not by validation", attempt.job.name)
