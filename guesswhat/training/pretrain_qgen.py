"""What QGen learns from the recorded games."""

from collections.abc import Callable

import torch
from torch import Tensor

from guesswhat.config.settings import QGenSettings
from guesswhat.data.features import Features
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import send
from guesswhat.models.base import Sizes
from guesswhat.models.qgen import QGen
from guesswhat.models.qgen_kinds import new_qgen
from guesswhat.models.seeding import seed_globals
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.curve import Curve
from guesswhat.training.supervised import Examples, fit


def qgen_examples(
    predict: Callable[..., tuple[Tensor, Tensor]], games: Games, features: Features, device: torch.device
) -> Examples:
    """Every word of each successful game, and its `<stop>`. `predict` is a QGen, or its `without_leak`."""

    def of(rows: Tensor) -> tuple[Tensor, Tensor]:
        return predict(*games.dialogues(rows), send(features.of(games.picture_ids[rows]), device))

    return Examples(games.successful(), of, games.turns)


def train_qgen(
    train: Games,
    valid: Games,
    vocabulary: Vocabulary,
    features: Features,
    settings: QGenSettings,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
) -> tuple[QGen, Curve]:
    seed_globals(settings.seed)
    qgen = new_qgen(settings, Sizes.of(vocabulary, features.size)).to(device)
    training = qgen_examples(qgen, train, features, device)
    validation = qgen_examples(qgen.without_leak, valid, features, device)
    if qgen.directions == 1:
        return qgen, fit(qgen, training, validation, "loss", checkpoints)
    # Even with no leak the loss would mislead: it rises as each direction learns to trust the other.
    curve = fit(qgen, training, validation, "accuracy", checkpoints)
    curve.leaky_epochs = len(curve.epochs)
    if settings.second_pass:
        training = qgen_examples(qgen.without_leak, train, features, device)
        second = fit(qgen, training, validation, "accuracy", checkpoints, settings.second_pass, "second-pass")
        curve.epochs += [row | {"epoch": row["epoch"] + curve.leaky_epochs} for row in second.epochs]
        curve.best_epoch = second.best_epoch + curve.leaky_epochs
    return qgen, curve
