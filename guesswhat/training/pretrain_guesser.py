"""Pretrain the Guesser, which reads a dialogue and picks the target among the picture's objects.

It learns from the recorded games that were won. stages/guesser.py calls `train_guesser`, and the loop is in
supervised.py.
"""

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


def train_guesser(
    train: Games,
    valid: Games,
    vocabulary: Vocabulary,
    settings: GuesserSettings,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
) -> tuple[Guesser, Curve]:
    """Return a new Guesser at the epoch of its best validation accuracy, and its learning curve."""
    seed_globals(settings.seed)
    sizes = Sizes.of(vocabulary, crop=train.crop_size)
    guesser = new_guesser(settings, sizes).standardise(train).to(device)
    training = guesser_examples(guesser, train, device)
    validation = guesser_examples(guesser, valid, device)
    curve = fit(guesser, training, validation, by="accuracy", checkpoints=checkpoints)
    return guesser, curve


def guesser_examples(guesser: Guesser, games: Games, device: torch.device) -> Examples:
    """Return an example for each game that was won: its dialogue and objects, and its target."""

    def predict(rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits [examples, objects] and the targets [examples] of these games."""
        objects = Objects._make(send(field, device) for field in games.objects_with_crops(rows))
        questions, answers = games.dialogues(rows)
        facts = append_answers(questions, answers)  # [games, turns, words]: each question with its answer
        targets = send(games.targets[rows], device)
        if isinstance(guesser, BeliefGuesser) and guesser.training:
            # This kind has a belief after every turn, and is trained on all. It is validated on the last.
            is_asked = facts[:, :, 0] != PAD
            game, turn = send(is_asked.nonzero(), device).unbind(1)
            beliefs = guesser.beliefs(send(facts, device), objects)  # [games, turns + 1, objects]
            return beliefs[game, turn + 1], targets[game]
        return guesser(send(facts, device), objects), targets

    return Examples(rows=games.successful(), predict=predict)
