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
    # A *crop* is the part of the picture in an object's box. If the project gives the Guesser the crops'
    # image features, `crop_size` is their number, and `standardise` fits their scaling to the training games.
    sizes = Sizes.of(vocabulary, crop=train.crop_size)
    guesser = new_guesser(settings, sizes)
    guesser.standardise(train)
    guesser.to(device)
    train_examples = guesser_examples(guesser, train, device)
    valid_examples = guesser_examples(guesser, valid, device)
    curve = fit(guesser, train_examples, valid_examples, best_epoch_by="accuracy", checkpoints=checkpoints)
    return guesser, curve


def guesser_examples(guesser: Guesser, games: Games, device: torch.device) -> Examples:
    """Return the indices (`rows`) of the games that were won, and a function that predicts their targets."""

    def predict(rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits [predictions, objects] and the true targets [predictions] of these games.

        There is one prediction for each game, except while a belief Guesser trains.
        """
        # `send` copies a tensor to the device without waiting for the GPU.
        boxes, categories, present = games.objects_with_crops(rows)
        objects = Objects(send(boxes, device), send(categories, device), send(present, device))
        questions, answers = games.dialogues(rows)
        # The paper calls a question with its answer a *fact*.
        facts = append_answers(questions, answers)  # [games, turns, words]
        targets = send(games.targets[rows], device)
        if isinstance(guesser, BeliefGuesser) and guesser.training:
            # This Guesser updates a belief over the objects after every turn. In training, each of those
            # beliefs is a prediction. Validation scores only the final guess, as for any other Guesser.
            is_asked = facts[:, :, 0] != PAD  # [games, turns]
            game_indices, turn_indices = send(is_asked.nonzero(), device).unbind(1)  # of the asked turns
            beliefs = guesser.beliefs(send(facts, device), objects)  # [games, turns + 1, objects]
            # Belief 0 comes before the first turn, so the belief after a turn has the next index.
            return beliefs[game_indices, turn_indices + 1], targets[game_indices]
        return guesser(send(facts, device), objects), targets

    return Examples(rows=games.successful(), predict=predict)
