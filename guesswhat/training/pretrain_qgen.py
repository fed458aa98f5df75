"""Pretrain QGen, which writes the next question from the picture's image features and the dialogue so far.

It learns to predict each word of the recorded games that were won, and the `<stop>` that ends a dialogue.
stages/qgen.py calls `train_qgen`, and the loop is in supervised.py.

A *bidirectional* QGen writes each question from both ends at once, and each direction sees what the other has
written. With teacher forcing, the other direction has then already been given the words of the second half.
We call that the *leak*. `qgen.without_leak` closes it, by showing each direction only the other's own
predictions. For a QGen with one direction, it is the same as calling the model.
"""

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


def train_qgen(
    train: Games,
    valid: Games,
    vocabulary: Vocabulary,
    features: Features,
    settings: QGenSettings,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
) -> tuple[QGen, Curve]:
    """Return a new QGen at its best epoch on validation, and its learning curve."""
    seed_globals(settings.seed)
    qgen = new_qgen(settings, Sizes.of(vocabulary, features.size)).to(device)
    training = qgen_examples(qgen, train, features, device)
    validation = qgen_examples(qgen.without_leak, valid, features, device)
    if qgen.directions == 1:
        return qgen, fit(qgen, training, validation, by="loss", checkpoints=checkpoints)

    # Even without the leak the validation loss would mislead: it rises as each direction learns to trust
    # the other. So a bidirectional QGen's best epoch is chosen by accuracy.
    curve = fit(qgen, training, validation, by="accuracy", checkpoints=checkpoints)
    curve.leaky_epochs = len(curve.epochs)

    if settings.second_pass:  # that many further epochs, which train without the leak too
        second_curve = fit(
            qgen,
            qgen_examples(qgen.without_leak, train, features, device),
            validation,
            by="accuracy",
            checkpoints=checkpoints,
            epochs=settings.second_pass,
            phase="second-pass",
        )
        for row in second_curve.epochs:
            curve.epochs.append(row | {"epoch": curve.leaky_epochs + row["epoch"]})
        curve.best_epoch = curve.leaky_epochs + second_curve.best_epoch
    return qgen, curve


def qgen_examples(
    forward: Callable[..., tuple[Tensor, Tensor]], games: Games, features: Features, device: torch.device
) -> Examples:
    """Return an example for each game that was won, in which every word is to be predicted.

    `forward` is a QGen, or its method `without_leak`.
    """

    def predict(rows: Tensor) -> tuple[Tensor, Tensor]:
        questions, answers = games.dialogues(rows)
        image_features = send(features.of(games.picture_ids[rows]), device)
        return forward(questions, answers, image_features)

    return Examples(rows=games.successful(), predict=predict, turns=games.turns)
