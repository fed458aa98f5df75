"""What the three pretraining stages share: load the games, train with checkpoints, and save the model."""

import logging
from collections.abc import Callable

from guesswhat.config import paths
from guesswhat.data.games.crops import Crops
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.training import resuming
from guesswhat.models.common.base import Model
from guesswhat.models.common.storage import save_model
from guesswhat.runtime.device import threads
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
