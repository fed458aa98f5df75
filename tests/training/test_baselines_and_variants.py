"""The keys that any entry can have, against values worked out by hand and against the plain engine."""

from dataclasses import replace

import pytest
import torch

from guesswhat.config.settings import (
    DynamicSettings,
    GameSettings,
    OptimizerSettings,
    ParallelSettings,
    RLSettings,
    SingleSettings,
)
from guesswhat.game.replay import Replay
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.training.advantages import group_relative, leave_one_out
from guesswhat.training.learners import new_learner
from guesswhat.training.losses import entropy_bonus, kl_penalty
from guesswhat.training.trainer import Trainer, TrainerSettings
from tests.support.tiny import RULES, Recorder, gradients, make_batch, make_players

STILL = RLSettings(batch_size=4, lr=0.0, guesser_lr=0.0, clamp=None)
FORMS = {"plain": {"backend": "plain"}, "compact": {}, "fixed": {"cuda_graph": True}}
REWARDS = torch.tensor([[1.0, 0, 0, 0], [1, 1, 1, 1]])


def test_leave_one_out_takes_the_mean_of_the_other_plays():
    assert leave_one_out(REWARDS).flatten().tolist() == pytest.approx([1, *[-1 / 3] * 3, *[0] * 4])


def test_group_divides_by_the_spread_and_gives_nothing_where_there_is_none():
    # The first game's mean is 1/4, and its standard deviation 1/2.
    assert group_relative(REWARDS).flatten().tolist() == pytest.approx([1.5, *[-0.5] * 3, *[0] * 4])


def test_the_entropy_bonus_is_summed_over_games_and_words():
    assert entropy_bonus(torch.tensor([[1.0, 2.0], [4.0, 0.0]]), 0.5) == -3.5


def test_kl_is_from_the_policy_to_the_pretrained_one_and_skips_padding():
    policy, pretrained = torch.tensor([[0.2, 0.8]] * 2).log(), torch.zeros(2, 2)
    # 0.2 ln 0.4 + 0.8 ln 1.6; the other way round it is 0.2231
    assert kl_penalty(policy, pretrained, torch.tensor([True, False]), 2.0) == pytest.approx(
        2 * 0.19274, abs=1e-4
    )


class Dictated(Replay):
    """Repeats the given actions, and lets the learner's own sampler note the temperatures."""

    def word(self, *arguments):
        self.sampler.word(*arguments)
        return super().word(*arguments)


def dictate(learner, words, guesses):
    dictated = Dictated(words, guesses)
    dictated.sampler, learner.sampler = learner.sampler, dictated


def set_odds(qgen, odds):
    with torch.no_grad():
        qgen.output.weight.zero_()
        qgen.output.bias.fill_(-100)
        qgen.output.bias[8:10] = torch.tensor(odds).log()


# One game of one word is played twice. p is (0.2, 0.8), and q at tau 2 is (1/3, 2/3). The first word wins and
# the second loses, so the advantages are 1/2 and -1/2. These are the slopes of the loss in the first logit.
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("keys", "slope"),
    [
        ({}, -(0.8 + 0.2) / 2),
        ({"baseline": "leave-one-out"}, -(0.8 + 0.2)),
        ({"baseline": "group"}, -(0.8 + 0.2) / 2**0.5),
        ({"importance_weight": True}, -(0.6 * 0.8 + 1.2 * 0.2) / 2),
        ({"tempered_gradient": True}, -(2 / 3 + 1 / 3) / 2 / 2),
        ({"entropy_bonus": 0.5}, -0.5 - 0.5 * 2 * 0.22181),  # dH = 0.2 * 0.8 * ln 4, for each of two words
        ({"kl": 0.5}, -0.5 - 0.5 * 2 * 0.22181),  # from even odds, KL is ln 2 - H
    ],
    ids=str,
)
def test_the_gradient_of_a_step_worked_out_by_hand(keys, slope, form):
    players, batch, method = make_players(), make_batch(1), SingleSettings(tau=2.0, plays=2, **keys)
    set_odds(players.qgen, [0.5, 0.5])
    learner = new_learner(players, method, GameSettings(1, 1), replace(STILL, batch_size=1, **FORMS[form]), 0)
    set_odds(players.qgen, [0.2, 0.8])
    dictate(learner, torch.tensor([8, 9]).view(2, 1, 1), (batch.targets + torch.arange(2)) % 3)
    learner.step(batch)
    assert players.qgen.output.bias.grad[8:10].tolist() == pytest.approx([slope, -slope], abs=1e-4)


@pytest.mark.parametrize("correction", ["importance_weight", "tempered_gradient"])
@pytest.mark.parametrize("schedule", [ParallelSettings(taus=[0.5, 2.0]), DynamicSettings()], ids=type)
@pytest.mark.slow
def test_together_and_with_any_schedule_the_engines_agree(schedule, correction, device):
    method = replace(schedule, plays=2, baseline="group", entropy_bonus=0.1, kl=0.3, **{correction: True})
    results, played = [], None
    for form in FORMS.values():
        players = make_players().to(device)
        learner = new_learner(players, method, RULES, replace(STILL, **form), 0)
        with torch.no_grad():
            players.qgen.output.weight *= 0.8  # so that it has left the pretrained QGen
        recorder = Recorder(learner.engine)
        if played:
            dictate(learner, played.words, played.guesses)
        results.append([learner.step(make_batch(3, device)), *gradients(players)])
        played = recorder.last[0]
    assert len(played.words) == 3 * 2 * learner.schedule.plays
    torch.testing.assert_close(results[1:], [results[0]] * 2, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("qgen", [{"model": "lstm"}, {"decoder": "bidirectional"}], ids=str)
@pytest.mark.parametrize(
    "keys", [{"importance_weight": True}, {"tempered_gradient": True}, {"kl": 5.0}], ids=str
)
def test_at_temperature_one_and_at_the_start_they_change_nothing_for_any_qgen(qgen, keys):
    results = []
    for method in (SingleSettings(tau=1.0), SingleSettings(tau=1.0, **keys)):
        new_learner(players := make_players(**qgen), method, RULES, replace(STILL, batch_size=12), 0).step(
            make_batch()
        )
        results.append(gradients(players))
    assert results[0][0].any()
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


def test_plays_repeats_each_temperature_and_a_game_is_one_group():
    method = ParallelSettings(taus=[0.0, 9.0], plays=2, baseline="leave-one-out", importance_weight=True)
    learner = new_learner(make_players(), method, RULES, STILL, 0)
    recorder = Recorder(learner.engine)
    assert learner.step(make_batch(4)).isfinite().all()
    words = recorder.last[0].words
    assert learner.taus[:, 0, 0].tolist() == [0, 9] * 8
    assert torch.equal(words[0::4], words[2::4])
    assert not torch.equal(words[1::4], words[3::4])


@pytest.mark.slow
def test_an_entry_has_its_own_epochs_and_a_resumed_one_keeps_the_pretrained_qgen_for_kl(tmp_path):
    method = SingleSettings(kl=1.0, plays=2, rl=OptimizerSettings(epochs=3, lr=0.05))

    def train(folder, steps=None):
        settings = TrainerSettings(method, RULES, STILL)
        trainer = Trainer(
            make_players(), settings, train=make_batch(4), valid=make_batch(), checkpoints=Checkpoints(folder)
        )
        for step, _ in enumerate(trainer.steps(), 1):
            if step == steps:
                break
        return trainer.curve

    whole = train(tmp_path / "whole")
    assert [row["games"] for row in whole.epochs] == [0, 8, 16, 24]
    assert len(train(tmp_path / "cut", 3).epochs) == 3
    assert train(tmp_path / "cut") == whole
