"""Tiny untrained models and made-up games, for tests that need no project and no data."""

from dataclasses import replace

import torch

from guesswhat.config.settings import (
    DecodingSettings,
    GameSettings,
    GuesserSettings,
    OracleSettings,
    QGenSettings,
)
from guesswhat.data.records import Game, Object, Picture
from guesswhat.data.table import to_table
from guesswhat.data.tensors import Games, Objects
from guesswhat.data.vocabulary import MARK, PAD, SPECIAL, STOP, Vocabulary
from guesswhat.game.batch import Batch
from guesswhat.game.players import Players
from guesswhat.models.base import Sizes
from guesswhat.models.guesser import new_guesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen_kinds import new_qgen

VOCABULARY = Vocabulary([*SPECIAL, "is", "it", "a", "cat", "dog", "left"], ["<unk>", "cat", "dog"])
SIZES = Sizes.of(VOCABULARY, features=5)
RULES = GameSettings(max_questions=4, max_words=5)


def with_decoding(**rules):
    """Return RULES with these decoding rules."""
    return replace(RULES, decoding=DecodingSettings(**rules))


def make_players(sizes=SIZES, seed=0, guesser="memory", released=False, **qgen):
    """Return untrained players whose questions and dialogues vary in length, and whose answers vary.

    `guesser` names the Guesser's kind, and `qgen` holds settings of QGen. With `released`, all three are the
    networks of the authors' code.
    """
    torch.manual_seed(seed)
    common = {"word_size": 6, "hidden_size": 8}
    oracle = "mlp"
    if released:
        oracle = guesser = qgen["model"] = "released"
    players = Players(
        Oracle(OracleSettings(**common, object_size=4, mlp_size=16, model=oracle), sizes),
        new_qgen(QGenSettings(**common, **qgen), sizes),
        new_guesser(GuesserSettings(**common, object_size=4, model=guesser), sizes),
    )
    with torch.no_grad():
        # Larger weights make the outputs depend more on the inputs.
        for player in players:
            player.eval()
            for weights in player.parameters():
                weights *= 2
        players.qgen.output.weight *= 3
        decoder = players.qgen.lstm if qgen.get("model") == "lstm" else players.qgen.decoder
        decoder.weight_hh_l0 *= 3
        # Whatever the vocabulary's size, `?` comes about every fifth word, and `<stop>` every thirtieth.
        players.qgen.output.bias.zero_()
        players.qgen.output.bias[MARK] = torch.tensor(sizes.words / 5).log()
        players.qgen.output.bias[STOP] = torch.tensor(sizes.words / 30).log()
        if qgen.get("decoder") == "bidirectional":
            players.qgen.back_output.weight *= 3
            players.qgen.back_output.bias.copy_(players.qgen.output.bias)
    return players


def make_batch(games=12, device="cpu"):
    """Return random games with 3 to 5 objects each. The same arguments give the same games."""
    generator = torch.Generator().manual_seed(1)
    counts = torch.randint(3, 6, (games, 1), generator=generator)
    objects = Objects(
        boxes=torch.randn(games, 5, 8, generator=generator),
        categories=torch.randint(3, (games, 5), generator=generator),
        present=torch.arange(5) < counts,
    )
    batch = Batch(
        features=torch.randn(games, SIZES.features, generator=generator),
        objects=objects,
        targets=torch.randint(3, (games,), generator=generator),
        noise_seeds=torch.arange(games),
    )
    return batch.to(device)


def make_game(game_id=1, picture=1, dialogue=(("Is it a cat?", "Yes"),), target=0, status="success"):
    """Return a recorded game about a picture with a cat and two dogs."""
    objects = [
        Object(10, "cat", 17, (0, 0, 50, 25)),
        Object(11, "dog", 18, (100, 50, 100, 50)),
        Object(12, "dog", 18, (20, 60, 10, 10)),
    ]
    questions = [question for question, _ in dialogue]
    answers = [answer for _, answer in dialogue]
    image = Picture(picture, f"COCO_train2014_{picture:012}.jpg", 200, 100)
    return Game(game_id, status, image, objects, target, questions, answers)


def as_tensors(games):
    return Games.from_table(to_table(games), VOCABULARY)


class Recorder:
    """Takes the place of an engine's `rollout`, and keeps that method's latest result in `last`."""

    def __init__(self, engine):
        self.rollout = engine.rollout
        engine.rollout = self

    def __call__(self, *arguments, **keywords):
        self.last = self.rollout(*arguments, **keywords)
        return self.last


def spoken(words):
    """Return the tokens as a flat list, without padding."""
    return [word for word in words.flatten().tolist() if word != PAD]


def gradients(players):
    """Return copies of the gradients of QGen and the Guesser."""
    parameters = [*players.qgen.parameters(), *players.guesser.parameters()]
    return [weights.grad.clone() for weights in parameters if weights.requires_grad]
