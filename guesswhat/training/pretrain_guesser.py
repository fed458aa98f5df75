"""What the Guesser learns from the recorded games."""

import torch
from torch import Tensor

from guesswhat.config.settings import GuesserSettings
from guesswhat.data.tensors import Games, Objects, append_answers
from guesswhat.data.vocabulary import PAD, Vocabulary
from guesswhat.device import send
from guesswhat.models.base import Sizes
from guesswhat.models.guesser import BeliefGuesser, Guesser, new_guesser
from guesswhat.models.seeding import seed_globals
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.curve import Curve
from guesswhat.training.supervised import Examples, fit


def guesser_examples(guesser: Guesser, games: Games, device: torch.device) -> Examples:
    """The target of each successful game."""

    def predict(rows: Tensor) -> tuple[Tensor, Tensor]:
        objects = Objects(*(send(column, device) for column in games.seen(rows)))
        facts, targets = append_answers(*games.dialogues(rows)), send(games.targets[rows], device)
        if not (isinstance(guesser, BeliefGuesser) and guesser.training):
            return guesser(send(facts, device), objects), targets
        # It is trained at every turn, and validated at the last.
        game, turn = send((facts[:, :, 0] != PAD).nonzero(), device).unbind(1)
        return guesser.beliefs(send(facts, device), objects)[game, turn + 1], targets[game]

    return Examples(games.successful(), predict)


def train_guesser(
    train: Games,
    valid: Games,
    vocabulary: Vocabulary,
    settings: GuesserSettings,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
) -> tuple[Guesser, Curve]:
    seed_globals(settings.seed)
    guesser = new_guesser(settings, Sizes.of(vocabulary, crop=train.crop_size)).standardise(train).to(device)
    parts = guesser_examples(guesser, train, device), guesser_examples(guesser, valid, device)
    return guesser, fit(guesser, *parts, "accuracy", checkpoints)
