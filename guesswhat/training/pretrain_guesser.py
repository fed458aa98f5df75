"""Pretrain the Guesser, which reads a dialogue and picks the target among the picture's objects.

It learns from the dataset's recorded games that were won. stages/guesser.py calls `train_guesser`, and the
training loop is in supervised.py.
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
    # A *crop* is the part of the picture in an object's box. If the project uses the crops' image features,
    # `standardise` fits their scaling to the training games.
    guesser = new_guesser(settings, sizes).standardise(train).to(device)
    training = guesser_examples(guesser, train, device)
    validation = guesser_examples(guesser, valid, device)
    curve = fit(guesser, training, validation, by="accuracy", checkpoints=checkpoints)
    return guesser, curve


def guesser_examples(guesser: Guesser, games: Games, device: torch.device) -> Examples:
    """Return an example for each game that was won: its dialogue and objects, and its target."""

    def predict(rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits [predictions, objects] and the targets [predictions] of the games in `rows`."""
        objects = Objects._make(send(field, device) for field in games.objects_with_crops(rows))
        questions, answers = games.dialogues(rows)
        facts = append_answers(questions, answers)  # [games, turns, words]: each question, then its answer
        targets = send(games.targets[rows], device)
        if isinstance(guesser, BeliefGuesser) and guesser.training:
            # This Guesser updates a belief over the objects after every turn. In training, each of those
            # beliefs is a prediction. Validation scores only the final guess, as for any other Guesser.
            is_asked = facts[:, :, 0] != PAD  # [games, turns]
            game, turn = send(is_asked.nonzero(), device).unbind(1)  # the two indices of each asked turn
            beliefs = guesser.beliefs(send(facts, device), objects)  # [games, turns + 1, objects]
            return beliefs[game, turn + 1], targets[game]  # + 1, since belief 0 precedes the first turn
        return guesser(send(facts, device), objects), targets

    return Examples(rows=games.successful(), predict=predict)
