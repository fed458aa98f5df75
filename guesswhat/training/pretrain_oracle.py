"""What the Oracle learns from the recorded games."""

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


def oracle_examples(oracle: Oracle, games: Games, device: torch.device) -> Examples:
    """Every answer of every game."""
    game_of = torch.repeat_interleave(games.turns)

    def predict(turns: Tensor) -> tuple[Tensor, Tensor]:
        inputs = trim(games.questions[turns]).long(), *games.targets_seen(game_of[turns])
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
    oracle = new_oracle(settings, Sizes.of(vocabulary, crop=train.crop_size)).standardise(train).to(device)
    parts = oracle_examples(oracle, train, device), oracle_examples(oracle, valid, device)
    return oracle, fit(oracle, *parts, "accuracy", checkpoints)
