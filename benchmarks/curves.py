"""Train three small models and one short RL run on scripted games, and return their learning curves.

gpu.py does this on the GPU and on the CPU. If the curves disagree, the GPU's code path is wrong.
"""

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
from guesswhat.data.records import Game, Object, Picture, Scene
from guesswhat.data.synthetic.scripted import Names, play_scripted
from guesswhat.data.table import to_table
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.data.wording import tokenize
from guesswhat.game.batch import Batch
from guesswhat.game.players import Players
from guesswhat.training.pretrain_guesser import train_guesser
from guesswhat.training.pretrain_oracle import train_oracle
from guesswhat.training.pretrain_qgen import train_qgen
from guesswhat.training.trainer import Trainer, TrainerSettings, one_game_per_picture

SUPER_CATEGORIES = {"cat": "animal", "dog": "animal", "car": "vehicle", "bus": "vehicle"}

# How far the two devices' best epochs may be apart. Pretraining has the same start and order on both, so only
# rounding differs, but RL draws other words. On a CPU, first weights that differed by 0.1% moved the best
# loss by up to 7%, and the best success by 5 points.
LOSS_TOLERANCE = 0.15  # relative
SUCCESS_TOLERANCE = 10  # points

Curves = dict[str, list[float]]


def learning_curves(device: torch.device, shrink: int = 1) -> Curves:
    """Return each model's validation loss by epoch, and under `rl` the run's validation success."""
    games = _scripted_games(2000 // shrink)
    word_counts: Counter[str] = Counter()
    for game in games:
        for question in game.questions:
            word_counts.update(tokenize(question))
    vocabulary = Vocabulary.build(word_counts, SUPER_CATEGORIES, 1)
    split = 3 * len(games) // 4
    train = Games.from_table(to_table(games[:split]), vocabulary)
    valid = Games.from_table(to_table(games[split:]), vocabulary)
    random_features = torch.randn(len(games), 8, generator=torch.Generator().manual_seed(0))
    features = Features(torch.arange(len(games)), random_features, {})

    small: dict[str, Any] = {
        "model": "released",
        "word_size": 16,
        "hidden_size": 32,
        "dropout": 0.0,
        "lr": 0.005,
        "epochs": 4,
    }
    oracle_settings = OracleSettings(**small, object_size=16, mlp_size=64)
    qgen_settings = QGenSettings(**small, batch_unit="questions", reduction="sum", clamp=5.0)
    guesser_settings = GuesserSettings(**small, object_size=16)
    oracle, oracle_curve = train_oracle(train, valid, vocabulary, oracle_settings, device)
    qgen, qgen_curve = train_qgen(train, valid, vocabulary, features, qgen_settings, device=device)
    guesser, guesser_curve = train_guesser(train, valid, vocabulary, guesser_settings, device)

    rl = RLSettings(epochs=3, optimizer="adam", lr=1e-3, guesser_lr=1e-3)
    trainer = Trainer(
        Players(oracle, qgen, guesser),
        TrainerSettings(PAPER_METHODS["reinforce"], GameSettings(), rl),
        train=one_game_per_picture(train, features, device),
        valid=Batch.of(valid, features, device),
    )
    rl_curve = trainer.run()
    return {
        "oracle": [row["valid_loss"] for row in oracle_curve.epochs],
        "qgen": [row["valid_loss"] for row in qgen_curve.epochs],
        "guesser": [row["valid_loss"] for row in guesser_curve.epochs],
        "rl": [row["valid_success"] for row in rl_curve.epochs],
    }


def disagreeing(on_gpu: Curves, on_cpu: Curves) -> list[str]:
    """Return the names of the curves whose best epochs are too far apart on the two devices."""

    def is_close(name: str) -> bool:
        if name == "rl":
            return abs(max(on_gpu[name]) - max(on_cpu[name])) <= SUCCESS_TOLERANCE
        return math.isclose(min(on_gpu[name]), min(on_cpu[name]), rel_tol=LOSS_TOLERANCE)

    return [name for name in on_cpu if not is_close(name)]


def _scripted_games(count: int) -> list[Game]:
    """Return games that a script has played, each on its own picture of three to six random objects."""
    rng = random.Random(0)
    names = Names.of(SUPER_CATEGORIES, SUPER_CATEGORIES)
    games = []
    for number in range(count):
        categories = rng.choices(list(SUPER_CATEGORIES), k=rng.randint(3, 6))
        objects = []
        for index, category in enumerate(categories):
            box = (rng.uniform(0, 80), rng.uniform(0, 80), 20, 20)
            objects.append(Object(index, category, 0, box))
        scene = Scene(Picture(number, "", 100, 100), objects)
        games.append(play_scripted(scene, names, number, rng))
    return games
