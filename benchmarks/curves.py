"""Train the three models and one short run on scripted games, so that two devices' curves can be compared."""

import math
import random
from collections import Counter
from typing import Any

import torch

from guesswhat.config.settings import (
    PAPER_METHODS,
    GameSettings,
    GuesserSettings,
    OracleSettings,
    QGenSettings,
    RLSettings,
)
from guesswhat.data.features import Features
from guesswhat.data.records import Object, Picture, Scene
from guesswhat.data.synthetic.scripted import Names, play_scripted
from guesswhat.data.table import to_table
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.data.wording import tokenize
from guesswhat.game.batch import Batch
from guesswhat.game.players import Players
from guesswhat.storage.curve import Curve
from guesswhat.training.pretrain_guesser import train_guesser
from guesswhat.training.pretrain_oracle import train_oracle
from guesswhat.training.pretrain_qgen import train_qgen
from guesswhat.training.trainer import one_game_a_picture, train_rl

KINDS = {"cat": "animal", "dog": "animal", "car": "vehicle", "bus": "vehicle"}
# Pretraining has the same start and order on both devices, so only rounding differs. RL draws other words.
# On a CPU, first weights that differed by 0.1% moved the best loss by up to 7%, and the best success by 5.
LOSS_SHARE, SUCCESS_POINTS = 0.15, 10

Curves = dict[str, list[float]]


def _games(count: int) -> tuple[Games, Games, Vocabulary, Features]:
    rng, names, games = random.Random(0), Names.of(KINDS, KINDS), []
    for number in range(count):
        kinds = enumerate(rng.choices(list(KINDS), k=rng.randint(3, 6)))
        objects = [Object(n, kind, 0, (rng.uniform(0, 80), rng.uniform(0, 80), 20, 20)) for n, kind in kinds]
        games.append(play_scripted(Scene(Picture(number, "", 100, 100), objects), names, number, rng))
    words = Counter(word for game in games for question in game.questions for word in tokenize(question))
    vocabulary, split = Vocabulary.build(words, KINDS, 1), 3 * count // 4
    train, valid = (Games.from_table(to_table(own), vocabulary) for own in (games[:split], games[split:]))
    vectors = torch.randn(count, 8, generator=torch.Generator().manual_seed(0))
    return train, valid, vocabulary, Features(torch.arange(count), vectors, {})


def train(device: torch.device, shrink: int = 1) -> Curves:
    """Return each model's validation loss by epoch, and RL's validation success."""
    games, valid, vocabulary, features = _games(2000 // shrink)
    small: dict[str, Any] = {"model": "released", "word_size": 16, "hidden_size": 32, "dropout": 0.0}
    small |= {"lr": 0.005, "epochs": 4}
    writing = QGenSettings(**small, batch_unit="questions", reduction="sum", clamp=5.0)
    trained = {
        "oracle": train_oracle(
            games, valid, vocabulary, OracleSettings(**small, object_size=16, mlp_size=64), device
        ),
        "qgen": train_qgen(games, valid, vocabulary, features, writing, device),
        "guesser": train_guesser(games, valid, vocabulary, GuesserSettings(**small, object_size=16), device),
    }
    players, run = Players(*(model for model, _ in trained.values())), Curve()  # type: ignore[arg-type]
    batches = one_game_a_picture(games, features, device), Batch.of(valid, features, device)
    rl = RLSettings(epochs=3, optimizer="adam", lr=1e-3, guesser_lr=1e-3)
    for _ in train_rl(players, *batches, PAPER_METHODS["reinforce"], GameSettings(), rl, 0, run):
        pass
    losses = {name: [row["valid_loss"] for row in curve.epochs] for name, (_, curve) in trained.items()}
    return losses | {"rl": [row["valid_success"] for row in run.epochs]}


def disagreeing(ours: Curves, cpus: Curves) -> list[str]:
    """Name the curves whose best epoch is too far from the CPU's."""

    def is_close(name: str) -> bool:
        if name == "rl":
            return abs(max(ours[name]) - max(cpus[name])) <= SUCCESS_POINTS
        return math.isclose(min(ours[name]), min(cpus[name]), rel_tol=LOSS_SHARE)

    return [name for name in cpus if not is_close(name)]
