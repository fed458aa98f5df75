"""The engine, in both its forms, against the plain implementation in benchmarks/."""

from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cross_entropy

from benchmarks.plain import PlainLearner, pretraining_loss
from benchmarks.workload import METHODS, Workload
from guesswhat.data.vocabulary import PAD
from guesswhat.doctor.script import Script, Scripted
from guesswhat.selfplay import answerer
from guesswhat.selfplay.answerer import Answerer
from guesswhat.settings import GameSettings, RLSettings
from guesswhat.training.policy_gradient import Learner
from tests.tiny import RULES, SIZES, Recorder, gradients, make_batch, make_players

SETTINGS = RLSettings(batch_size=12, lr=0.003, guesser_lr=0.003, clamp=2.0)
ROUNDING = {"atol": 5e-5, "rtol": 1e-4}


class Thermometer:
    """A chooser that notes the temperature of each word."""

    def __init__(self, chooser, shape, device):
        self.chooser, self.guess, self.taus = chooser, chooser.guess, torch.zeros(shape, device=device)

    def word(self, logits, games, turn, position):
        schedule = self.chooser.schedule
        self.taus[games, turn, position] = schedule.tau(logits, games % schedule.plays)
        return self.chooser.word(logits, games, turn, position)


@pytest.mark.parametrize(("packed", "words"), [(False, SIZES.words), (True, 200)])
@pytest.mark.parametrize("fixed", [False, True], ids=["compact", "fixed"])
@pytest.mark.parametrize("method", METHODS)
def test_given_the_same_words_the_engine_agrees_with_plain(method, fixed, packed, words, device):
    ours, theirs = (make_players(SIZES._replace(words=words)).to(device) for _ in range(2))
    for player in theirs:
        player.train()  # for cuDNN's backward pass; the plain code applies no dropout
    learner = Learner(ours, METHODS[method], RULES, replace(SETTINGS, cuda_graph=fixed), seed=0)
    plain = PlainLearner(theirs, METHODS[method], RULES, SETTINGS, packed)
    learner.chooser = Thermometer(learner.chooser, (12 * learner.schedule.plays, 4, 5), device)
    recorder = Recorder(learner.engine)
    for games in (12, 12, 7):  # later steps have a baseline, counts and used memory; the last is short
        batch = make_batch(games, device)
        learner.step(batch)
        played, scores = recorder.last
        rollout = plain.step(batch, Script(played.words, played.guesses))

        assert torch.equal(played.words, rollout.words)
        assert torch.equal(played.answers, rollout.answers)
        taus = learner.chooser.taus[: len(played.words)] * (played.words != PAD)
        torch.testing.assert_close(taus, rollout.taus)
        torch.testing.assert_close(scores.words, rollout.log_probs, **ROUNDING)
        torch.testing.assert_close(scores.guesses, rollout.guess_log_probs, **ROUNDING)
        torch.testing.assert_close(gradients(ours), gradients(theirs), **ROUNDING)
    for model, reference in zip(ours, theirs, strict=True):
        torch.testing.assert_close(model.state_dict(), reference.state_dict())


@pytest.mark.slow
def test_they_agree_at_the_papers_sizes():
    work = Workload()
    batch, ours, theirs = work.batch(16), work.players(), work.players()
    script = work.script(batch.targets)
    learner = Learner(ours, METHODS["single"], GameSettings(), work.settings, seed=0)
    learner.chooser = Scripted(learner.chooser, script)
    learner.step(batch)
    PlainLearner(theirs, METHODS["single"], GameSettings(), work.settings, packed=False).step(batch, script)
    torch.testing.assert_close(gradients(ours), gradients(theirs), **ROUNDING)


def some_dialogues():
    learner = Learner(make_players(), METHODS["single"], RULES, SETTINGS, seed=0)
    return learner.engine.play(make_batch(), learner.chooser)


@pytest.mark.parametrize("packed", [False, True])
def test_pretraining_has_the_loss_of_encoding_the_history_anew(packed):
    qgen, played = make_players().qgen, some_dialogues()
    inputs, parameters = (played.questions, played.answers, make_batch().features), list(qgen.parameters())
    ours, theirs = cross_entropy(*qgen(*inputs)), pretraining_loss(qgen, *inputs, packed)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, parameters), torch.autograd.grad(theirs, parameters))


@pytest.mark.parametrize(("slots", "heard_again"), [(answerer.SLOTS, False), (3, True)])
@torch.no_grad()
def test_the_oracle_remembers_questions_and_a_collision_changes_nothing(slots, heard_again, monkeypatch):
    monkeypatch.setattr(answerer, "SLOTS", slots)
    oracle, questions = make_players().oracle, some_dialogues().questions[:, 0]
    expected, remembering = oracle.hear(questions), Answerer(oracle, RULES.max_words, fixed=False)
    torch.testing.assert_close(remembering._recall(questions), expected)
    calls = []
    oracle.from_question.register_forward_hook(lambda *_: calls.append(1))
    torch.testing.assert_close(remembering._recall(questions.flip(0)), expected.flip(0))
    assert bool(calls) is heard_again
