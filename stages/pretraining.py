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
    """Load the dataset's games, call `train_model` on them, and save the model and its learning curve.

    `attempt` is one execution of a pretraining job. It holds the job's settings, a folder with its inputs
    (`attempt.project`) and the path for its output. stages/__init__.py says more.
    """
    # The settings are the section of params.yaml with the script's name: `oracle`, `guesser` or `qgen`.
    settings = attempt.settings[attempt.job.script]
    vocabulary = Vocabulary.load(attempt.project / paths.VOCABULARY)
    device = attempt.device()
    # With these checkpoints, an interrupted job resumes from its last epoch.
    with resuming(attempt, device) as checkpoints, threads(settings.threads):
        crops = Crops.load(attempt.project)  # the image features of each object, if they were computed
        load = Games.load_for_oracle if attempt.job.script == "oracle" else Games.load
        train = load(attempt.project / paths.GAMES, "train", vocabulary, crops)
        valid = load(attempt.project / paths.GAMES, "valid", vocabulary, crops)
        model, curve = train_model(
            train, valid, vocabulary, settings=settings, device=device, checkpoints=checkpoints
        )
        save_model(model, vocabulary, attempt.output)
        curve.save(attempt.output)
    epochs_since_best = len(curve.epochs) - curve.best_epoch
    # If early stopping did not end the training, the model may still have been improving.
    if epochs_since_best < settings.patience:
        log.warning(
            "%s: stopped by the limit on its epochs, and more epochs might improve it", attempt.job.name
        )
