"""The supervised pretraining that the stages `oracle`, `guesser` and `qgen` share."""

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
    """Load the recorded games, call `train_model` on them, and save its model and its learning curve.

    `attempt` holds one job's settings, its inputs (under `attempt.project`) and the path for its output.
    """
    settings = attempt.settings[attempt.job.script]  # the section `oracle`, `guesser` or `qgen`
    vocabulary = Vocabulary.load(attempt.project / paths.VOCABULARY)
    device = attempt.device()
    with resuming(attempt, device) as checkpoints, threads(settings.threads):
        crops = Crops.load(attempt.project)  # the image features of each object, if they were computed
        train = Games.load(attempt.project / paths.GAMES, "train", vocabulary, crops)
        valid = Games.load(attempt.project / paths.GAMES, "valid", vocabulary, crops)
        model, curve = train_model(
            train, valid, vocabulary, settings=settings, device=device, checkpoints=checkpoints
        )
        save_model(model, vocabulary, attempt.output)
        curve.save(attempt.output)
    epochs_since_best = len(curve.epochs) - curve.best_epoch
    if epochs_since_best < settings.patience:  # early stopping did not end it, so it may still be improving
        log.warning("%s: stopped by the limit on its epochs, not by validation", attempt.job.name)
