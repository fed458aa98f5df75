"""What the Guesser learns from the recorded games."""

import torch
from torch import Tensor

from guesswhat.config.settings import GuesserSettings
from guesswhat.data.games.tensors import Games, Objects, append_answers
from guesswhat.data.games.vocabulary import PAD, Vocabulary
from guesswhat.models.common.base import Sizes
from guesswhat.models.guesser.base import Guesser
from guesswhat.models.guesser.belief import BeliefGuesser
from guesswhat.models.guesser.kinds import new_guesser
from guesswhat.runtime.device import send
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.curve import Curve
from guesswhat.training.pretraining.supervised import Task, fit


def guesser_task(guesser: Guesser, games: Games, device: torch.device) -> Task:
    """The target of each successful game."""

    def predict(rows: Tensor) -> tuple[Tensor, Tensor]:
        objects = Objects(*(send(column, device) for column in games.objects.take(rows)))
        facts, targets = append_answers(*games.dialogues(rows)), send(games.targets[rows], device)
        if not (isinstance(guesser, BeliefGuesser) and guesser.training):
            return guesser(send(facts, device), objects), targets
        # It is trained at every turn, and validated at the last.
        game, turn = send((facts[:, :, 0] != PAD).nonzero(), device).unbind(1)
        return guesser.beliefs(send(facts, device), objects)[game, turn + 1], targets[game]

    return Task(games.successful(), predict)


def train_guesser(
    train: Games,
    valid: Games,
    vocabulary: Vocabulary,
    settings: GuesserSettings,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
) -> tuple[Guesser, Curve]:
    torch.manual_seed(settings.seed)
    guesser = new_guesser(settings, Sizes.of(vocabulary)).to(device)
    tasks = guesser_task(guesser, train, device), guesser_task(guesser, valid, device)
    return guesser, fit(guesser, *tasks, "accuracy", checkpoints)
