"""The two training loops: their batches, their losses, and the epoch that they keep."""

import math
from dataclasses import replace

import pytest
import torch

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import OracleSettings, QGenSettings, RLSettings, SingleSettings
from guesswhat.data.features import Features
from guesswhat.game.batch import Batch
from guesswhat.game.fast.choice import new_engine
from guesswhat.models.oracle import Oracle
from guesswhat.training.pretrain_guesser import guesser_examples
from guesswhat.training.pretrain_oracle import oracle_examples, train_oracle
from guesswhat.training.pretrain_qgen import qgen_examples
from guesswhat.training.supervised import fit, measure, new_optimizer, train_epoch
from guesswhat.training.trainer import Trainer, TrainerSettings, one_game_per_picture, shuffled_batches
from tests.support.tiny import RULES, SIZES, VOCABULARY, as_tensors, make_batch, make_game, make_players

CPU = torch.device("cpu")
FEATURES = Features(torch.tensor([3, 7, 9]), torch.tensor([[3.0] * 5, [7.0] * 5, [9.0] * 5]), {})
SMALL = OracleSettings(word_size=4, hidden_size=4, object_size=4, mlp_size=8, dropout=0, lr=0.02, patience=3)


def answering(answer):
    return as_tensors([make_game(dialogue=[("Is it a cat?", answer)])])


def test_each_game_gets_its_own_pictures_features():
    games = as_tensors([make_game(picture=picture) for picture in (9, 3, 9, 7)])
    assert Batch.of(games, FEATURES, CPU).features[:, 0].tolist() == [9, 3, 9, 7]
    given = qgen_examples(lambda questions, answers, features: features, games, FEATURES, CPU)
    assert given.predict(torch.tensor([3, 0, 1]))[:, 0].tolist() == [7, 9, 3]


@pytest.mark.parametrize("picture", [1, 8, 10])
def test_a_picture_without_features_is_named(picture):
    with pytest.raises(GuessWhatError, match=f"picture {picture} has no features"):
        FEATURES.of(torch.tensor([3, picture]))


def test_the_oracle_learns_from_all_games_and_the_others_from_successful_ones():
    statuses = ("failure", "success", "incomplete")
    games = as_tensors([*(make_game(status=status) for status in statuses), make_game(dialogue=[])])
    assert oracle_examples(None, games, CPU).rows.tolist() == [0, 1, 2]
    assert guesser_examples(None, games, CPU).rows.tolist() == [1]
    assert qgen_examples(None, games, FEATURES, CPU).rows.tolist() == [1]


def test_the_oracle_is_shown_the_target_of_each_questions_game():
    twice = [("a cat?", "No"), ("a dog?", "N/A")]
    games = as_tensors([make_game(dialogue=twice, target=1), make_game(dialogue=[]), make_game(target=0)])
    task = oracle_examples(lambda questions, boxes, categories: categories, games, CPU)
    assert [part.tolist() for part in task.predict(task.rows)] == [[2, 2, 1], [1, 2, 0]]


def test_pretraining_stops_early_and_keeps_its_best_epoch():
    oracle = Oracle(SMALL, SIZES)
    # Validation contradicts training, so every epoch is worse than the one before.
    train, valid = (
        oracle_examples(oracle, answering("Yes"), CPU),
        oracle_examples(oracle, answering("No"), CPU),
    )
    curve = fit(oracle, train, valid, "loss")
    assert (curve.best_epoch, len(curve.epochs)) == (1, 4)
    assert measure(oracle, [valid])["loss"] == curve.epochs[0]["valid_loss"] < curve.epochs[-1]["valid_loss"]


def test_the_rate_decays_to_its_floor():
    def losses(**change):
        _, curve = train_oracle(answering("Yes"), answering("Yes"), VOCABULARY, replace(SMALL, **change), CPU)
        return [row["valid_loss"] for row in curve.epochs]

    assert losses(lr_decay=1e-9)[-1] == pytest.approx(losses()[0])
    assert losses(lr_decay=1e-9, lr_min=SMALL.lr) == losses()


def test_a_split_with_no_question_is_refused():
    with pytest.raises(GuessWhatError, match="oracle: the validation split has nothing to learn from"):
        train_oracle(answering("Yes"), as_tensors([make_game(dialogue=[])]), VOCABULARY, SMALL, CPU)


def test_an_epoch_shows_each_picture_once_with_a_random_target():
    pictures = one_game_per_picture(
        as_tensors([make_game(picture=p) for p in (9, 3, 9, 7, 3)]), FEATURES, CPU
    )
    batches = list(shuffled_batches(pictures, 2, torch.Generator()))
    assert [len(batch.targets) for batch in batches] == [2, 1]
    assert sorted(torch.cat([batch.features[:, 0] for batch in batches]).tolist()) == [3, 7, 9]
    [epoch] = shuffled_batches(make_batch(300), 300, torch.Generator())
    assert epoch.objects.present[range(300), epoch.targets].all()
    assert set(epoch.targets.tolist()) == {0, 1, 2, 3, 4}


def dialogues_of(lengths):
    return as_tensors([make_game(n, 3, [("Is it a cat?", "No")] * count) for n, count in enumerate(lengths)])


def test_batches_of_questions_are_whole_games_and_give_as_many_updates_as_single_questions_would():
    games = dialogues_of(torch.randint(1, 11, (500,)).tolist())
    examples = qgen_examples(None, games, FEATURES, CPU)
    batches = examples.batches(QGenSettings(batch_unit="questions"))
    assert torch.cat(batches).tolist() == list(range(500))
    assert len(batches) == math.ceil((int(games.turns.sum()) + 500) / 64)  # each dialogue's end is one more
    assert all(abs((games.turns[rows] + 1).sum() - 64) <= 10 for rows in batches[:-1])
    assert [len(rows) for rows in examples.batches(QGenSettings(batch_size=300))] == [300, 200]


def test_qgens_loss_can_be_summed_over_the_words_and_its_gradient_clamped():
    def gradient(**settings):
        qgen = make_players(dropout=0, **settings).qgen
        loss = train_epoch(
            qgen, qgen_examples(qgen, dialogues_of([1, 2]), FEATURES, CPU), new_optimizer(qgen), 1
        )
        return loss, torch.cat([weights.grad.flatten() for weights in qgen.parameters()])

    (loss, mean), (same, summed) = gradient(), gradient(reduction="sum")
    assert loss == same  # the curve is in nats a word
    torch.testing.assert_close(summed, 17 * mean)  # three questions of five tokens, and two ends
    assert summed.abs().max() > 0.5
    torch.testing.assert_close(gradient(reduction="sum", clamp=0.5)[1], summed.clamp(-0.5, 0.5))


def run_rl(seed):
    players, valid = make_players(), make_batch(200)
    rl = RLSettings(epochs=6, batch_size=8, lr=0.05, guesser_lr=0.05)
    settings = TrainerSettings(SingleSettings(), RULES, rl, seed)
    curve = Trainer(players, settings, train=make_batch(20), valid=valid).run()
    return players, valid, curve


@pytest.mark.slow
def test_rl_keeps_the_epoch_that_is_best_on_validation():
    last_was_worse = []
    for seed in range(3):
        players, valid, curve = run_rl(seed)
        successes = [row["valid_success"] for row in curve.epochs[1:]]
        assert curve.best_epoch == 1 + successes.index(max(successes))
        assert int(new_engine(players, RULES).play(valid).won.sum()) / 2 == max(successes)
        last_was_worse.append(successes[-1] < max(successes))
    assert any(last_was_worse)  # or keeping the last epoch would pass too


@pytest.mark.slow
def test_the_seed_decides_a_run():
    assert run_rl(seed=1)[2] == run_rl(seed=1)[2] != run_rl(seed=2)[2]
