"""Models that are given each object's crop."""

import random

import pytest
import torch

from guesswhat.config.settings import OracleSettings
from guesswhat.data.features import Crops
from guesswhat.data.table import to_table
from guesswhat.data.tensors import Games, with_crops
from guesswhat.game.engine import Engine
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.fast.engine import FastEngine
from guesswhat.models.oracle import Oracle
from guesswhat.models.saving import load_model, save_model
from guesswhat.training.pretrain_oracle import oracle_examples, train_oracle
from guesswhat.training.supervised import measure
from tests.support.tiny import RULES, SIZES, VOCABULARY, make_batch, make_game, make_players


def told_by_the_crop(count, with_crops):
    """Each question's answer is the sign of one of the target's numbers, which are tiny."""
    rng, vectors = (
        random.Random(count),
        torch.randn(count, 3, 4, generator=torch.Generator().manual_seed(count)),
    )
    games = []
    for picture, features in enumerate(vectors):
        target = rng.randrange(3)
        answers = ["Yes" if value > 0 else "No" for value in features[target]]
        dialogue = [("cat?", answers[0]), ("dog?", answers[1])]
        games.append(make_game(picture, picture, dialogue, target))
    boxes = torch.tensor([each.bbox for game in games for each in game.objects], dtype=torch.double)
    crops = Crops(torch.arange(count).repeat_interleave(3), boxes, vectors.flatten(0, 1) * 1e-4, {})
    return Games.from_table(to_table(games), VOCABULARY, crops if with_crops else None)


@pytest.mark.parametrize(("sees", "low", "high"), [(True, 90, 100), (False, 35, 65)])
def test_only_an_oracle_that_sees_learns_what_the_crop_tells(tmp_path, sees, low, high):
    train, valid, cpu = told_by_the_crop(300, sees), told_by_the_crop(100, sees), torch.device("cpu")
    settings = OracleSettings(
        word_size=8, hidden_size=8, object_size=4, mlp_size=16, dropout=0, lr=0.02, epochs=6
    )
    save_model(train_oracle(train, valid, VOCABULARY, settings, cpu)[0], VOCABULARY, tmp_path)
    oracle = load_model(Oracle, VOCABULARY, tmp_path)
    assert low <= measure(oracle, [oracle_examples(oracle, valid, cpu)])["accuracy"] <= high


@pytest.mark.parametrize("guesser", ["memory", "released", "lstm", "belief"])
def test_the_crops_reach_every_guesser_and_both_engines(guesser, device):
    players = make_players(SIZES._replace(crop=6), 3, guesser).to(device)
    batch = make_batch(40, device)
    one, other = (
        batch._replace(objects=with_crops(batch.objects, 9 * torch.randn(40, 5, 6).to(device)))
        for _ in range(2)
    )
    fast, plain = new_engine(players, RULES), Engine(players, RULES)
    assert isinstance(fast, FastEngine)
    assert all(map(torch.equal, fast.play(one), plain.play(one)))
    assert not fast.play(one).answers.equal(fast.play(other).answers)
    facts = torch.tensor([[[8, 6, 2]]], device=device).expand(40, 1, 3)
    assert not players.guesser(facts, one.objects).allclose(players.guesser(facts, other.objects))
