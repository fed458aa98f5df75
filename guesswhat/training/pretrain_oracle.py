"""Pretrain the Oracle, which answers a question about the target object with Yes, No or N/A.

It learns from every answer in the dataset's recorded games, whether they were won or not. stages/oracle.py
calls `train_oracle`, and the training loop is in supervised.py.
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
    # A *crop* is the part of the picture in an object's box. If the project uses the crops' image features,
    # `standardise` fits their scaling to the training games.
    oracle = new_oracle(settings, sizes).standardise(train).to(device)
    train_examples = oracle_examples(oracle, train, device)
    valid_examples = oracle_examples(oracle, valid, device)
    curve = fit(oracle, train_examples, valid_examples, best_epoch_by="accuracy", checkpoints=checkpoints)
    return oracle, curve


def oracle_examples(oracle: Oracle, games: Games, device: torch.device) -> Examples:
    """Return an example for each turn: from the question and the target, predict the recorded answer."""
    # `games` stores the turns of all its games end to end, and `games.turns` counts those of each game.
    # For the counts [2, 3], this gives [0, 0, 1, 1, 1].
    game_of_turn = torch.repeat_interleave(games.turns)

    def predict(turns: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits [turns, 3] and the recorded answers [turns] of the turns with these indices."""
        questions = trim(games.questions[turns]).long()  # padded only to the batch's longest question
        boxes, categories = games.targets_with_crops(game_of_turn[turns])
        logits = oracle(send(questions, device), send(boxes, device), send(categories, device))
        classes = games.answers[turns] - YES  # the tokens of Yes, No and N/A become 0, 1 and 2
        return logits, send(classes, device)

    return Examples(rows=torch.arange(len(game_of_turn)), predict=predict)
