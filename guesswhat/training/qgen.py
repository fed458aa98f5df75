"""What QGen learns from the recorded games."""

from collections.abc import Callable

import torch
from torch import Tensor

from guesswhat.checkpoints import Checkpoints
from guesswhat.curve import Curve
from guesswhat.data.features import Features
from guesswhat.data.games import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import send
from guesswhat.models.base import Sizes
from guesswhat.models.kinds import new_qgen
from guesswhat.models.questioner import Questioner
from guesswhat.settings import QGenSettings
from guesswhat.training.supervised import Task, fit


def qgen_task(
    predict: Callable[..., tuple[Tensor, Tensor]], games: Games, features: Features, device: torch.device
) -> Task:
    """Every word of each successful game, and its `<stop>`. `predict` is a QGen, or its `unleaked`."""

    def of(rows: Tensor) -> tuple[Tensor, Tensor]:
        return predict(*games.dialogues(rows), send(features.of(games.picture_ids[rows]), device))

    return Task(games.successful(), of)


def train_qgen(
    train: Games,
    valid: Games,
    vocabulary: Vocabulary,
    features: Features,
    settings: QGenSettings,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
) -> tuple[Questioner, Curve]:
    torch.manual_seed(settings.seed)
    qgen = new_qgen(settings, Sizes.of(vocabulary, features.size)).to(device)
    taught, judged = (
        qgen_task(qgen, train, features, device),
        qgen_task(qgen.unleaked, valid, features, device),
    )
    if len(qgen.backward) == 1:
        return qgen, fit(qgen, taught, judged, "loss", checkpoints)
    # Even with no leak the loss would mislead: it rises as each direction learns to trust the other.
    curve = fit(qgen, taught, judged, "accuracy", checkpoints)
    curve.leaky_epochs = len(curve.epochs)
    if settings.second_pass:
        taught = qgen_task(qgen.unleaked, train, features, device)
        second = fit(qgen, taught, judged, "accuracy", checkpoints, settings.second_pass, "second-pass")
        curve.epochs += [row | {"epoch": row["epoch"] + curve.leaky_epochs} for row in second.epochs]
        curve.best_epoch = second.best_epoch + curve.leaky_epochs
    return qgen, curve
