from dataclasses import replace

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from guesswhat.config.settings import (
    DynamicSettings,
    GameSettings,
    GuesserSettings,
    OracleSettings,
    ParallelSettings,
    QGenSettings,
    RLSettings,
    SingleSettings,
)
from guesswhat.data.vocabulary import PAD, STOP
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.players import Players
from guesswhat.game.replay import Replay
from guesswhat.models.base import Sizes
from guesswhat.models.guesser import MemoryGuesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.seq2seq import Seq2SeqQGen
from guesswhat.training.learners import new_learner
from tests.support.imports import ROOT
from tests.support.tiny import RULES, Recorder, gradients, make_batch, make_players

SETTINGS = RLSettings(batch_size=12, lr=0.01, guesser_lr=0.002, clamp=None)


def weights(model):
    return parameters_to_vector(model.parameters()).detach()


def one_step(method, settings=SETTINGS):
    """Return the learner after one update, and the games that it played."""
    learner = new_learner(make_players(), method, RULES, settings, seed=0)
    recorder = Recorder(learner.engine)
    learner.step(make_batch())
    return learner, recorder.last[0]


def reinforce_gradient(words, guesses, baseline):
    """The gradient of the sum of (r - b) log p(word) + r log p(guess), written out."""
    players = make_players()
    played, scores = new_engine(players, RULES, 12).rollout(make_batch(), Replay(words, guesses))
    reward = played.won.float()
    ((reward - baseline) @ scores.words.sum((1, 2)) + reward @ scores.guesses).backward()
    return gradients(players)


def test_single_at_tau_one_is_reinforce():
    learner, played = one_step(SingleSettings(tau=1.0))
    assert 0 < played.won.sum() < 12
    ascent = reinforce_gradient(played.words, played.guesses, played.won.float().mean())
    before, after = make_players(), learner.engine.players
    rates = torch.cat(
        [torch.full_like(weights(before.qgen), 0.01), torch.full_like(weights(before.guesser), 0.002)]
    )
    moved = torch.cat([weights(new) - weights(old) for new, old in zip(after[1:], before[1:], strict=True)])
    torch.testing.assert_close(moved, rates * parameters_to_vector(ascent), atol=1e-6, rtol=1e-4)
    assert torch.equal(weights(after.oracle), weights(before.oracle))

    # It draws from the policy itself, as a method does whose tempering is switched off.
    _, untempered = one_step(SingleSettings(tau=1.5), replace(SETTINGS, tempering=False))
    assert torch.equal(played.words, untempered.words)
    assert not torch.equal(played.words, one_step(SingleSettings(tau=1.5))[1].words)


def test_parallels_gradient_is_the_sum_of_its_parts():
    learner, played = one_step(ParallelSettings())
    baseline = played.won.float().mean()
    cool, warm = (reinforce_gradient(played.words[i::2], played.guesses[i::2], baseline) for i in (0, 1))
    expected = [-(a + b) for a, b in zip(cool, warm, strict=True)]
    torch.testing.assert_close(gradients(learner.engine.players), expected)


def test_parallel_plays_the_same_games_at_each_temperature():
    _, played = one_step(ParallelSettings(taus=[0.0, 5.0]))
    greedy = new_engine(make_players(), RULES).play(make_batch())
    assert torch.equal(played.words[0::2], greedy.words)
    assert not torch.equal(played.words[1::2], greedy.words)


def test_dynamic_counts_training_games_only():
    learner, played = one_step(DynamicSettings())
    learner.engine.play(make_batch())
    counts = played.words[played.words != PAD].bincount(minlength=14)
    torch.testing.assert_close(learner.schedule.taus, (0.5 + counts / 12 / 8).clamp_max(1.5))


def test_gradients_are_summed_and_then_clamped():
    summed, mean, clamped = (
        parameters_to_vector(
            gradients(one_step(SingleSettings(), replace(SETTINGS, **change))[0].engine.players)
        )
        for change in ({}, {"reduction": "mean"}, {"clamp": 0.05})
    )
    assert summed.abs().max() > 0.05
    torch.testing.assert_close(mean * 12, summed)
    torch.testing.assert_close(clamped, summed.clamp(-0.05, 0.05))


def test_the_baseline_is_the_running_mean_of_success():
    learner, first = one_step(SingleSettings(), replace(SETTINGS, lr=0.0, guesser_lr=0.0))
    batch = make_batch()
    learner.sampler = Replay(first.words, batch.targets)  # twelve wins
    learner.step(batch)
    expected = reinforce_gradient(first.words, batch.targets, (first.won.sum() + 12) / 24)
    torch.testing.assert_close(gradients(learner.engine.players), [-part for part in expected])


def test_a_lagged_baseline_starts_at_zero_and_is_then_the_mean_of_the_earlier_batches():
    learner, first = one_step(
        SingleSettings(), replace(SETTINGS, lr=0.0, guesser_lr=0.0, lagged_baseline=True)
    )
    expected = reinforce_gradient(first.words, first.guesses, 0)
    torch.testing.assert_close(gradients(learner.engine.players), [-part for part in expected])
    learner.sampler = Replay(first.words, (batch := make_batch()).targets)
    learner.step(batch)
    expected = reinforce_gradient(first.words, batch.targets, first.won.sum() / 12)
    torch.testing.assert_close(gradients(learner.engine.players), [-part for part in expected])


def test_the_clamp_can_spare_the_guesser():
    free, clamped = (
        one_step(SingleSettings(), replace(SETTINGS, clamp=clamp, clamp_guesser=False))[0].engine.players
        for clamp in (None, 0.05)
    )
    assert max(part.grad.abs().max() for part in free.guesser.parameters()) > 0.05
    assert torch.equal(weights(clamped.guesser), weights(free.guesser))
    assert max(part.grad.abs().max() for part in clamped.qgen.parameters()) == pytest.approx(0.05)


@pytest.mark.parametrize("clamp_guesser", [False, True])
def test_the_authors_parallel_leaves_qgen_as_reinforce_does_and_moves_the_guesser_twice_as_far(clamp_guesser):
    settings = replace(SETTINGS, guesser_lr=1e-4, clamp=5.0, clamp_guesser=clamp_guesser)
    (once, _), (twice, played) = (
        one_step(method, settings)
        for method in (SingleSettings(tau=1), ParallelSettings(taus=[1.0], guesser_steps=2))
    )
    assert len(played.won) == 12
    assert torch.equal(weights(once.engine.players.qgen), weights(twice.engine.players.qgen))
    near, far = (
        weights(each.engine.players.guesser) - weights(make_players().guesser) for each in (once, twice)
    )
    assert (far - 2 * near).norm() < 0.01 * far.norm()


def test_the_example_of_the_slips_credits_neither_the_last_question_nor_the_end(plugins):
    plugins("slips", (ROOT / "examples/slips.py").read_text())
    method = SingleSettings(tau=1, loss="plugins.slips:with_slips", arguments={"questions": 4})
    learner, played = one_step(method)
    assert played.words[:, 3].any()
    assert (played.words[:, :3] == STOP).any()
    players = make_players()
    _, scores = new_engine(players, RULES, 12).rollout(make_batch(), Replay(played.words, played.guesses))
    reward, credited = played.won.float(), (scores.words * (played.words != STOP))[:, :3]
    (-(reward - reward.mean()) @ credited.sum((1, 2)) - reward @ scores.guesses).backward()
    torch.testing.assert_close(gradients(learner.engine.players), gradients(players))


def test_the_authors_qgen_learns_from_games_of_one_question_in_which_its_encoder_reads_nothing():
    learner = new_learner(make_players(released=True), SingleSettings(), GameSettings(1, 5), SETTINGS, seed=0)
    learner.step(make_batch())
    before, after = make_players(released=True).qgen, learner.engine.players.qgen
    assert torch.equal(weights(after.encoder), weights(before.encoder))
    assert not torch.equal(weights(after.decoder), weights(before.decoder))


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_rate_of_zero_freezes_qgen_and_not_the_guesser(optimizer):
    after = one_step(SingleSettings(), replace(SETTINGS, lr=0.0, optimizer=optimizer))[0].engine.players
    assert torch.equal(weights(after.qgen), weights(make_players().qgen))
    assert not torch.equal(weights(after.guesser), weights(make_players().guesser))


@pytest.mark.parametrize("frozen", ["qgen", "guesser"])
def test_an_entry_can_freeze_either_player(frozen):
    after = one_step(SingleSettings(freeze=frozen), replace(SETTINGS, optimizer="adam"))[0].engine.players
    pairs = zip(after._fields, after, make_players(), strict=True)
    assert {name for name, new, old in pairs if torch.equal(weights(new), weights(old))} == {"oracle", frozen}


def test_the_guess_in_training_is_drawn_or_the_best():
    for guess, is_best in (("argmax", True), ("sample", False)):
        learner = new_learner(make_players(), SingleSettings(), RULES, replace(SETTINGS, guess=guess), 0)
        guesses = learner.sampler.guess(torch.tensor([0.4, 0.6]).log().expand(100, 2))
        assert bool((guesses == 1).all()) is is_best


@pytest.mark.slow
def test_one_step_at_the_papers_sizes(device):
    sizes = Sizes(words=4900, categories=81, features=1000)
    players = Players(
        Oracle(OracleSettings(), sizes),
        Seq2SeqQGen(QGenSettings(), sizes),
        MemoryGuesser(GuesserSettings(), sizes),
    ).to(device)
    before = [weights(player) for player in players]
    batch = make_batch(64, device)._replace(features=torch.randn(64, 1000, device=device))
    new_learner(players, ParallelSettings(), GameSettings(), RLSettings(), seed=0).step(batch)
    moved = [float((weights(player) - old).abs().max()) for player, old in zip(players, before, strict=True)]
    assert moved[0] == 0
    assert 0 < moved[1] <= 5 * 1e-3 + 1e-6  # the clamp times the rate
    assert 0 < moved[2] <= 5 * 1e-4 + 1e-6
