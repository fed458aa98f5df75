"""Pretrain the Oracle, which answers a question about the target object with Yes, No or N/A.

It learns from every recorded answer. stages/oracle.py calls `train_oracle`, and the loop is in supervised.py.
"""

import torch
from torch import Tensor

from guesswhat.config.settings import OracleSettings
from guesswhat.data.tensors import Games, trim
from guesswhat.data.vocabulary import YES, Vocabulary
from guesswhat.device import send
from guesswhat.models.base import Sizes
from guesswhat.models.oracle import Oracle, new_oracle
from guesswhat.models.seeding import seed_globals
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.curve import Curve
from guesswhat.training.supervised import Examples, fit


def train_oracle(
    train: Games,
    valid: Games,
    vocabulary: Vocabulary,
    settings: OracleSettings,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
) -> tuple[Oracle, Curve]:
    """Return a new Oracle at the epoch of its best validation accuracy, and its learning curve."""
    seed_globals(settings.seed)
    sizes = Sizes.of(vocabulary, crop=train.crop_size)
    oracle = new_oracle(settings, sizes).standardise(train).to(device)
    training = oracle_examples(oracle, train, device)
    validation = oracle_examples(oracle, valid, device)
    curve = fit(oracle, training, validation, by="accuracy", checkpoints=checkpoints)
    return oracle, curve


def oracle_examples(oracle: Oracle, games: Games, device: torch.device) -> Examples:
    """Return an example for each turn of each game: a question and the target, and the recorded answer."""
    game_of_turn = torch.repeat_interleave(games.turns)  # [turns of all games]

    def predict(turns: Tensor) -> tuple[Tensor, Tensor]:
        questions = trim(games.questions[turns]).long()
        boxes, categories = games.targets_with_crops(game_of_turn[turns])
        logits = oracle(send(questions, device), send(boxes, device), send(categories, device))
        classes = games.answers[turns] - YES  # the tokens of Yes, No and N/A become 0, 1 and 2
        return logits, send(classes, device)

    return Examples(rows=torch.arange(len(game_of_turn)), predict=predict)
