"""What the Oracle, the Guesser and QGen each learn from the recorded games."""

from collections.abc import Callable

import torch
from torch import Tensor

from guesswhat.config.settings import GuesserSettings, OracleSettings, QGenSettings
from guesswhat.data.games.features import Features
from guesswhat.data.games.tensors import Games, Objects, append_answers, trim
from guesswhat.data.games.vocabulary import PAD, YES, Vocabulary
from guesswhat.models.common.base import Sizes
from guesswhat.models.common.seeding import seed_globals
from guesswhat.models.guesser import BeliefGuesser, Guesser, new_guesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen import new_qgen
from guesswhat.models.qgen.base import QGen
from guesswhat.runtime.device import send
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.curve import Curve
from guesswhat.training.pretraining.supervised import Examples, fit


def oracle_examples(oracle: Oracle, games: Games, device: torch.device) -> Examples:
    """Every answer of every game."""
    game_of = torch.repeat_interleave(games.turns)

    def predict(turns: Tensor) -> tuple[Tensor, Tensor]:
        target = game_of[turns], games.targets[game_of[turns]]
        questions = trim(games.questions[turns]).long()
        inputs = questions, games.objects.boxes[target], games.objects.categories[target]
        return oracle(*(send(x, device) for x in inputs)), send(games.answers[turns] - YES, device)

    return Examples(torch.arange(len(game_of)), predict)


def train_oracle(
    train: Games,
    valid: Games,
    vocabulary: Vocabulary,
    settings: OracleSettings,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
) -> tuple[Oracle, Curve]:
    seed_globals(settings.seed)
    oracle = Oracle(settings, Sizes.of(vocabulary)).to(device)
    parts = oracle_examples(oracle, train, device), oracle_examples(oracle, valid, device)
    return oracle, fit(oracle, *parts, "accuracy", checkpoints)


def guesser_examples(guesser: Guesser, games: Games, device: torch.device) -> Examples:
    """The target of each successful game."""

    def predict(rows: Tensor) -> tuple[Tensor, Tensor]:
        objects = Objects(*(send(column, device) for column in games.objects.take(rows)))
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
    guesser = new_guesser(settings, Sizes.of(vocabulary)).to(device)
    parts = guesser_examples(guesser, train, device), guesser_examples(guesser, valid, device)
    return guesser, fit(guesser, *parts, "accuracy", checkpoints)


def qgen_examples(
    predict: Callable[..., tuple[Tensor, Tensor]], games: Games, features: Features, device: torch.device
) -> Examples:
    """Every word of each successful game, and its `<stop>`. `predict` is a QGen, or its `without_leak`."""

    def of(rows: Tensor) -> tuple[Tensor, Tensor]:
        return predict(*games.dialogues(rows), send(features.of(games.picture_ids[rows]), device))

    return Examples(games.successful(), of)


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
