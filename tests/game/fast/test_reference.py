"""Both engines, and both forms of the fast one, against the independent reference in benchmarks/."""

from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cross_entropy

from benchmarks.reference import ReferenceLearner, pretraining_loss
from benchmarks.workload import Workload
from guesswhat.config.settings import PAPER_METHODS, GameSettings, RLSettings
from guesswhat.data.vocabulary import PAD
from guesswhat.game.fast import engine as cache
from guesswhat.game.fast.engine import CachedOracle, FastEngine
from guesswhat.game.replay import Replay, TimingSampler
from guesswhat.models.tape_reader import taped
from guesswhat.training.learners import new_learner
from tests.support.tiny import RULES, SIZES, Recorder, gradients, make_batch, make_players

SETTINGS = RLSettings(batch_size=12, lr=0.003, guesser_lr=0.003, clamp=2.0)
ROUNDING = {"atol": 5e-5, "rtol": 1e-4}


class Thermometer:
    """A sampler that notes the temperature of each word."""

    def __init__(self, sampler, shape, device):
        self.sampler, self.guess, self.taus = sampler, sampler.guess, torch.zeros(shape, device=device)

    def word(self, logits, games, turn, position):
        schedule = self.sampler.schedule
        self.taus[games, turn, position] = schedule.tau(logits, games % schedule.plays)
        return self.sampler.word(logits, games, turn, position)


@pytest.mark.parametrize(("packed", "words"), [(False, SIZES.words), (True, 200)])
@pytest.mark.parametrize(
    "form", [{}, {"cuda_graph": True}, {"backend": "plain"}], ids=["compact", "fixed", "plain"]
)
@pytest.mark.parametrize("method", PAPER_METHODS)
@pytest.mark.slow
def test_given_the_same_words_the_engine_agrees_with_the_reference(method, form, packed, words, device):
    ours, theirs = (make_players(SIZES._replace(words=words)).to(device) for _ in range(2))
    for player in theirs:
        player.train()  # for cuDNN's backward pass; the reference applies no dropout
    learner = new_learner(ours, PAPER_METHODS[method], RULES, replace(SETTINGS, **form), seed=0)
    assert isinstance(learner.engine, FastEngine) == ("backend" not in form)
    plain = ReferenceLearner(theirs, PAPER_METHODS[method], RULES, SETTINGS, packed)
    learner.sampler = Thermometer(learner.sampler, (12 * learner.schedule.plays, 4, 5), device)
    recorder = Recorder(learner.engine)
    for games in (12, 12, 7):  # later steps have a baseline, counts and used memory; the last is short
        batch = make_batch(games, device)
        learner.step(batch)
        played, scores = recorder.last
        rollout = plain.step(batch, Replay(played.words, played.guesses))

        assert torch.equal(played.words, rollout.words)
        assert torch.equal(played.answers, rollout.answers)
        taus = learner.sampler.taus[: len(played.words)] * (played.words != PAD)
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
    learner = new_learner(ours, PAPER_METHODS["single"], GameSettings(), work.settings, seed=0)
    learner.sampler = TimingSampler(learner.sampler, script)
    learner.step(batch)
    ReferenceLearner(theirs, PAPER_METHODS["single"], GameSettings(), work.settings, packed=False).step(
        batch, script
    )
    torch.testing.assert_close(gradients(ours), gradients(theirs), **ROUNDING)


def some_dialogues():
    learner = new_learner(make_players(), PAPER_METHODS["single"], RULES, SETTINGS, seed=0)
    return learner.engine.play(make_batch(), learner.sampler)


@pytest.mark.parametrize("on_tape", [False, True])
@pytest.mark.parametrize("packed", [False, True])
def test_pretraining_has_the_loss_of_encoding_the_history_anew(packed, on_tape):
    qgen, played = make_players().qgen, some_dialogues()
    inputs, parameters = (played.questions, played.answers, make_batch().features), list(qgen.parameters())
    with taped(*[qgen] * on_tape):
        ours, theirs = cross_entropy(*qgen(*inputs)), pretraining_loss(qgen, *inputs, packed)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, parameters), torch.autograd.grad(theirs, parameters))


@pytest.mark.parametrize(("slots", "encoded_again"), [(cache.SLOTS, False), (3, True)])
@torch.no_grad()
def test_the_oracle_caches_questions_and_a_collision_changes_nothing(slots, encoded_again, monkeypatch):
    monkeypatch.setattr(cache, "SLOTS", slots)
    oracle, batch = make_players().oracle, make_batch()
    questions, games = some_dialogues().questions[:, 0], torch.arange(12)
    target = games, batch.targets
    expected = oracle(questions, batch.objects.boxes[target], batch.objects.categories[target])
    cached = CachedOracle(oracle, RULES.max_words, fixed_shapes=False)
    cached.begin(batch.objects, batch.targets)
    torch.testing.assert_close(cached.logits(questions, games, turn=0), expected)
    calls = []
    oracle.from_question.register_forward_hook(lambda *_: calls.append(1))
    torch.testing.assert_close(cached.logits(questions.flip(0), games.flip(0), turn=0), expected.flip(0))
    assert bool(calls) is encoded_again
