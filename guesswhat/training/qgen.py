"""What QGen learns from the recorded games."""

import torch
from torch import Tensor

from guesswhat.curve import Curve
from guesswhat.data.features import Features
from guesswhat.data.games import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.models.base import Sizes
from guesswhat.models.kinds import new_qgen
from guesswhat.models.questioner import Questioner
from guesswhat.settings import QGenSettings
from guesswhat.training.supervised import Task, fit


def qgen_task(qgen: Questioner, games: Games, features: Features, device: torch.device) -> Task:
    """Every word of each successful game, and the end of its dialogue."""

    def predict(rows: Tensor) -> tuple[Tensor, Tensor]:
        return qgen(*(x.to(device) for x in (*games.dialogues(rows), features.of(games.picture_ids[rows]))))

    return Task(games.successful(), predict)


def train_qgen(
    train: Games,
    valid: Games,
    vocabulary: Vocabulary,
    features: Features,
    settings: QGenSettings,
    device: torch.device,
) -> tuple[Questioner, Curve]:
    torch.manual_seed(settings.seed)
    qgen = new_qgen(settings, Sizes.of(vocabulary, features.size)).to(device)
    tasks = qgen_task(qgen, train, features, device), qgen_task(qgen, valid, features, device)
    return qgen, fit(qgen, *tasks, "loss")
