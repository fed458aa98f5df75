"""Pretrain QGen, which writes the next question from the picture's image features and the dialogue so far.

It learns to predict each word of the recorded games that were won, and the `<stop>` that ends a dialogue.
stages/qgen.py calls `train_qgen`, and the loop is in supervised.py.

Most of this file is for the optional *bidirectional* QGen (models/bidirectional.py). It has two decoders, and
each writes the whole question: one from left to right, the other from right to left. They advance in step,
and each attends to the other's states so far.

Teacher forcing feeds both decoders the recorded words, and that causes a *leak*. In "is it a cat", by the
time the left-to-right decoder must predict "cat", the right-to-left decoder has already been fed "cat". In
general, every word past the middle of a question can be copied from the other decoder. `qgen.without_leak`
prevents this: each decoder then attends to a question that the other has predicted by itself.

Training keeps the leak on purpose. Plain teacher forcing is the published method (Su 2019), and it is much
cheaper, because no question has to be decoded first. Validation runs without the leak, because in a real
game there are no recorded words to copy.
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
    train_examples = qgen_examples(qgen, train, features, device)
    # A QGen with one direction has no leak, and its `without_leak` simply calls the model.
    valid_examples = qgen_examples(qgen.without_leak, valid, features, device)
    if qgen.directions == 1:
        return qgen, fit(qgen, train_examples, valid_examples, best_epoch_by="loss", checkpoints=checkpoints)

    # Thanks to the leak, each decoder learns to trust the other's words. In validation those words are mere
    # predictions, so its errors grow more confident, and the loss can rise while more words are right.
    # The best epoch is therefore chosen by accuracy, which ignores confidence.
    curve = fit(qgen, train_examples, valid_examples, best_epoch_by="accuracy", checkpoints=checkpoints)
    curve.leaky_epochs = len(curve.epochs)

    # The optional second pass starts from the first pass's best weights, and trains without the leak.
    second_pass_epochs = settings.second_pass  # an upper limit; 0 means no second pass
    if second_pass_epochs:
        second_curve = fit(
            qgen,
            qgen_examples(qgen.without_leak, train, features, device),
            valid_examples,
            best_epoch_by="accuracy",
            checkpoints=checkpoints,
            epochs=second_pass_epochs,
            phase="second-pass",
        )
        # Join the two curves, numbering the second pass's epochs on from the first's.
        for row in second_curve.epochs:
            curve.epochs.append(row | {"epoch": curve.leaky_epochs + row["epoch"]})
        # The passes are not compared: QGen keeps the second pass's best epoch, even if the first did better.
        curve.best_epoch = curve.leaky_epochs + second_curve.best_epoch
    return qgen, curve


def qgen_examples(
    forward: Callable[..., tuple[Tensor, Tensor]], games: Games, features: Features, device: torch.device
) -> Examples:
    """Return an example for each game that was won, in which every word is to be predicted.

    `forward` is a QGen, or its method `without_leak`. `Examples` holds a function rather than tensors, so
    that only one batch at a time is padded and sent to the device, and so that one loop suits every model.
    """

    def predict(rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits [words, vocabulary] and the recorded words [words] of the games in `rows`."""
        questions, answers = games.dialogues(rows)
        image_features = send(features.of(games.picture_ids[rows]), device)
        return forward(questions, answers, image_features)

    # `turns`, the number of questions in each game, lets the loop measure a batch's size in questions.
    return Examples(rows=games.successful(), predict=predict, turns=games.turns)
