"""PPO, and learners that a user writes."""

import ast
import inspect
from dataclasses import replace
from itertools import islice

import pytest
import torch

from guesswhat import extending
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import DynamicSettings, ParallelSettings, RLSettings, SingleSettings
from guesswhat.game.replay import rescore
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.training import ppo
from guesswhat.training.learners import new_learner
from guesswhat.training.trainer import Trainer, TrainerSettings
from tests.support.plugins import KEEPER
from tests.support.tiny import RULES, VOCABULARY, gradients, make_batch, make_players

RL = RLSettings(epochs=3, batch_size=12, optimizer="adam", lr=0.02, guesser_lr=0.02, clamp=None)
FORMS = {"fast": {}, "fixed shapes": {"cuda_graph": True}, "plain": {"backend": "plain"}}
SCHEDULES = {
    "reinforce": SingleSettings(tau=1.0),
    "single": SingleSettings(),
    "parallel": ParallelSettings(),
    "dynamic": DynamicSettings(),
    "exact gradient": DynamicSettings(tempered_gradient=True),
    "with more terms": SingleSettings(entropy_bonus=0.1, kl=0.1, question_cost=0.05),
}


def with_ppo(method, baseline="critic", **arguments):
    return replace(method, learner="ppo", baseline=baseline, arguments=arguments)


def learner_of(method, form="fast", settings=RL, **kind):
    return new_learner(make_players(**kind), method, RULES, replace(settings, **FORMS[form]), 0, VOCABULARY)


def trainer_of(method, checkpoints=None):
    settings = TrainerSettings(method, RULES, RL)
    return Trainer(
        make_players(), settings, train=make_batch(20), valid=make_batch(), checkpoints=checkpoints
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", SCHEDULES)
def test_ppo_with_one_pass_and_the_running_baseline_has_the_papers_gradient(name, form):
    papers = learner_of(SCHEDULES[name], form)
    one_pass = learner_of(with_ppo(SCHEDULES[name], "running", passes=1), form)
    for learner in (papers, one_pass):
        learner.step(make_batch())
    assert gradients(papers.players)[0].abs().sum() > 0
    torch.testing.assert_close(gradients(one_pass.players), gradients(papers.players), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("form", "kind"),
    [*((form, {}) for form in FORMS), ("plain", {"decoder": "bidirectional"}), ("plain", {"model": "lstm"})],
)
def test_dialogues_are_scored_again_under_the_present_weights(form, kind):
    learner = learner_of(SingleSettings(), form, **kind)
    played = learner.play(make_batch())
    torch.testing.assert_close(played.states, rescore(learner.players, played.batch, played.rollout).states)
    assert torch.equal(played.states.abs().sum(2) > 0, played.is_turn)
    learner.update(learner.score(played).log_probs.sum())

    again = learner.score(played).log_probs
    expected = rescore(learner.players, played.batch, played.rollout).words
    torch.testing.assert_close(again, expected, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(again, played.log_probs, atol=0.01)
    weights = list(learner.players.qgen.parameters())
    found, wanted = (torch.autograd.grad(values.sum(), weights) for values in (again, expected))
    torch.testing.assert_close(found, wanted, atol=1e-3, rtol=1e-3)


def test_the_clip_cuts_off_only_the_gradient_that_leads_further_away():
    ratios = torch.tensor([1.5, 1.5, 0.5, 0.5, 1.1, 1.1], requires_grad=True)
    advantages = torch.tensor([1.0, -1.0, 1.0, -1.0, 2.0, 2.0])
    is_word = torch.tensor([True, True, True, True, True, False])
    learner_of(with_ppo(SingleSettings(), clip=0.2)).clipped_loss(ratios, advantages, is_word).backward()
    assert ratios.grad.tolist() == [0, 1, -1, 0, -2, 0]


def test_ppo_logs_its_measures_and_its_critic_learns():
    curve = trainer_of(with_ppo(SingleSettings(), critic_lr=0.01)).run()
    first, *_, last = curve.epochs[1:]
    assert 0 < first["clip_fraction"] < 1
    assert first["kl"] > 0
    assert last["value_loss"] < first["value_loss"]
    one_pass = trainer_of(with_ppo(SingleSettings(), "running", passes=1)).run().epochs[1]
    assert (one_pass["clip_fraction"], one_pass["kl"]) == (0, 0)
    assert "value_loss" not in one_pass


def test_ppo_uses_only_the_public_interface():
    tree = ast.parse(inspect.getsource(ppo))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    ours = {alias.name for node in imports if node.module.startswith("guesswhat") for alias in node.names}
    assert ours <= set(extending.__all__)
    attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    assert [name for name in attributes if name.startswith("_")] == ["__init__"]


@pytest.mark.parametrize(
    "method", [with_ppo(DynamicSettings()), SingleSettings(learner="plugins.keeper:Keeper")]
)
def test_a_learner_goes_on_to_the_same_result(plugins, tmp_path, method):
    plugins("keeper", KEEPER)
    whole = trainer_of(method)
    whole.run()
    list(islice(trainer_of(method, Checkpoints(tmp_path / "saved")).steps(), 3))  # an epoch is 2 steps
    resumed = trainer_of(method, Checkpoints(tmp_path / "saved"))
    assert resumed.epochs_done == 1
    assert resumed.run() == whole.curve
    for found, wanted in zip(resumed.learner.parameters, whole.learner.parameters, strict=True):
        assert torch.equal(found, wanted)


def test_further_plays_count_as_training_games(plugins):
    curve = trainer_of(ParallelSettings(learner="plugins.self_critical:SelfCritical")).run()
    assert [row["games"] for row in curve.epochs] == [0, 80, 160, 240]
    assert 0 <= curve.epochs[1]["greedy_success"] <= 100


def test_a_frozen_player_stays_frozen_whatever_the_learner_does(plugins):
    plugins("keeper", KEEPER)
    learner = learner_of(SingleSettings(learner="plugins.keeper:Keeper", freeze="qgen"))
    learner.step(make_batch())
    torch.testing.assert_close(learner.players.qgen.state_dict(), make_players().qgen.state_dict())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", r"`learn` must call `self.play"),
        ("super().learn(batch); self.log(entropy=1)", "cannot log a value as 'entropy'"),
        ("super().learn(batch); self.log(**{'../up': 1})", "cannot log a value as '../up'"),
        ("super().learn(batch); self.log(many=batch.targets)", "many: a learner can log one number"),
        ("super().learn(batch); self.seen = {1}", "Mine.seen: a value of type set cannot be saved"),
    ],
)
def test_a_learners_mistake_is_named(plugins, body, message):
    plugins(
        "mine",
        f"from guesswhat.extending import Learner\nclass Mine(Learner):\n def learn(self, batch): {body}",
    )
    with pytest.raises(GuessWhatError, match=message):
        trainer_of(SingleSettings(learner="plugins.mine:Mine")).run()
