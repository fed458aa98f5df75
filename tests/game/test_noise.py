"""A noisy Oracle flips the same answers for everyone, in training and in evaluation."""

from dataclasses import replace

import pytest
import torch

from guesswhat.config.settings import RLSettings, SingleSettings
from guesswhat.data.vocabulary import NA, NO, PAD, YES
from guesswhat.game.noise import draw_flips, flip_answers, mix
from guesswhat.game.replay import rescore
from guesswhat.game.rollout import TemperedSampler
from guesswhat.tempering import Single
from guesswhat.training import trainer
from guesswhat.training.policy_gradient import Learner
from guesswhat.training.trainer import Trainer, TrainerSettings
from tests.support.tiny import RULES, make_batch, make_players


def noisy(level):
    return replace(RULES, oracle_noise=level)


def saying_yes(seed=0):
    players = make_players(seed=seed)
    players.oracle.output.bias.data[0] = 1000
    return players


def test_only_yes_and_no_are_flipped():
    answers = torch.tensor([YES, NO, NA, PAD, YES])
    assert flip_answers(answers, torch.arange(5) < 4).tolist() == [NO, YES, NA, PAD, YES]


def test_flips_have_their_share_are_nested_and_do_not_go_together(device):
    games = torch.arange(20_000, device=device)
    low, high, every = (draw_flips(mix(games, 0), noisy(level)) for level in (0.1, 0.2, 1.0))
    assert low.float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.007)
    assert high[low].all()
    assert every.all()
    assert low.cpu().equal(draw_flips(mix(games.cpu(), 0), noisy(0.1)))
    other_seed = draw_flips(mix(games, 1), noisy(0.2))
    for one, another in ((high[1:], high[:-1]), (high[:, 1:], high[:, :-1]), (high, other_seed)):
        assert float((one & another).float().mean()) == pytest.approx(0.04, abs=0.003)


@pytest.mark.parametrize(("seed", "at_once"), [(0, 40), (1, 7)])
def test_any_agent_meets_the_same_flips_in_any_batch(engine_class, device, seed, at_once):
    batch = make_batch(40, device)
    answers = engine_class(saying_yes(seed).to(device), noisy(0.3), at_once).play(batch).answers
    flips, asked = draw_flips(batch.noise_seeds, noisy(0.3)), answers != PAD
    assert (flips & asked).any()
    assert (answers == NO).equal(flips & asked)


def test_qgen_and_the_guesser_hear_the_flipped_answers(engine_class):
    players, batch = make_players(), make_batch(30)
    sampler = TemperedSampler(Single(1.0), torch.Generator().manual_seed(0))
    played, log_probs = engine_class(players, noisy(0.5), 30).rollout(batch, sampler)
    torch.testing.assert_close(rescore(players, batch, played)[:2], log_probs[:2], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("game", "entry", "in_training"), [(1.0, None, NO), (1.0, 0.0, YES), (0.0, 1.0, NO)])
def test_an_entrys_own_noise_holds_in_training_alone(monkeypatch, game, entry, in_training):
    heard, learn, validate = {}, Learner.guesser_loss, trainer.validate

    def learning(self, played):
        heard["training"] = set(played.rollout.answers.flatten().tolist()) - {PAD}
        return learn(self, played)

    def validating(engine, reward, valid):
        heard["validation"] = set(engine.play(valid).answers.flatten().tolist()) - {PAD}
        return validate(engine, reward, valid)

    monkeypatch.setattr(Learner, "guesser_loss", learning)
    monkeypatch.setattr(trainer, "validate", validating)
    settings = TrainerSettings(SingleSettings(oracle_noise=entry), noisy(game), RLSettings(epochs=1))
    Trainer(saying_yes(), settings, train=make_batch(), valid=make_batch()).run()
    assert heard == {"training": {in_training}, "validation": {NO if game else YES}}


def test_training_has_new_flips_each_epoch_and_the_same_for_every_method(monkeypatch):
    seen, step = [], Learner.step
    monkeypatch.setattr(
        Learner, "step", lambda self, batch: seen.append(batch.noise_seeds.tolist()) or step(self, batch)
    )
    for method in (SingleSettings(tau=1.0), SingleSettings(plays=2)):
        settings = TrainerSettings(method, noisy(0.2), RLSettings(epochs=2))
        Trainer(make_players(), settings, train=make_batch(), valid=make_batch(2)).run()
    assert seen[:2] == seen[2:]
    assert len({*seen[0], *seen[1]}) == 24
