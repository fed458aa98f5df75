import re

import numpy as np
import pandas as pd
import pytest
import torch

from guesswhat.tempering import (
    Dynamic,
    Parallel,
    Single,
    draw,
    importance_weight,
    policy_loss,
    temper,
    tempered_log_probs,
)
from tests.support.imports import direct_imports

LOGITS = torch.tensor([0.1, 0.2, 0.7]).log()


def test_half_temperature_squares_the_odds():
    assert temper(torch.tensor([0.2, 0.8]).log(), 0.5).tolist() == pytest.approx([1 / 17, 16 / 17])


@pytest.mark.parametrize("tau", [0, torch.tensor(0.0)])
def test_zero_temperature_is_greedy(tau):
    assert temper(torch.tensor([1.0, 1.000001, -torch.inf, -1e9]), tau).tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("shape", [(2,), (2, 1)])
def test_each_row_can_have_its_own_temperature(shape):
    tempered = temper(torch.tensor([[0.2, 0.8], [0.2, 0.8]]).log(), torch.tensor([0.5, 2.0]).view(shape))
    assert tempered.flatten().tolist() == pytest.approx([1 / 17, 16 / 17, 1 / 3, 2 / 3])


def test_a_negative_temperature_is_refused():
    with pytest.raises(ValueError, match="tau must be 0 or more"):
        temper(LOGITS, -1)


@pytest.mark.parametrize(
    ("tau", "expected"),
    [
        (1.0, [0.1, 0.2, 0.7]),
        (0.5, [1 / 54, 4 / 54, 49 / 54]),
        (1.5, [0.1601, 0.2541, 0.5858]),  # 0.2154, 0.3420 and 0.7884, over their sum 1.3458
    ],
)
def test_drawn_words_follow_p_to_the_power_of_one_over_tau(tau, expected, device):
    words = draw(LOGITS.to(device).expand(100_000, 3), tau, torch.Generator(device).manual_seed(0))
    assert (words.bincount() / len(words)).tolist() == pytest.approx(expected, abs=0.006)


def test_a_word_of_probability_zero_is_never_drawn():
    logits = torch.tensor([-1e9, 0, -1e9, 0, -1e9]).expand(20_000, 5)
    assert set(draw(logits, 5.0).tolist()) == {1, 3}


def test_the_loss_is_summed_over_games_and_words():
    log_probs = torch.tensor([[-1.0, -2.0], [-4.0, 0.0]])
    assert policy_loss(log_probs, torch.tensor([1.0, 0.0]), 0.25) == 0.75 * 3 - 0.25 * 4


def test_parallel_gives_each_play_its_temperature():
    assert Parallel([1.0, 1.5]).tau(torch.zeros(3, 2), torch.tensor([1, 0, 1])).tolist() == [1.5, 1, 1.5]


def test_dynamic_follows_the_counts_of_the_likeliest_word():
    dynamic, each_word_likeliest = Dynamic(4, (0.5, 1.5), (0, 8)), torch.eye(4)
    assert dynamic.tau(each_word_likeliest, None).tolist() == [0.5] * 4

    words = torch.tensor([[1] * 6 + [2] * 2, [1] * 2 + [0] * 6])  # 0 is padding
    dynamic.observe(words, words != 0)
    # A dialogue holds word 1 four times and word 2 once.
    assert dynamic.tau(each_word_likeliest, None).tolist() == [0.5, 1.0, 0.625, 0.5]

    words = torch.full((2, 20), 3)
    dynamic.observe(words, words != 0)
    # Over four dialogues: 2, 0.5 and 10, which is past tfidf_max.
    assert dynamic.tau(each_word_likeliest, None).tolist() == [0.5, 0.75, 0.5625, 1.5]


def test_dynamic_stays_within_its_bounds():
    tau = Dynamic(1, (0.5, 1.5), (2, 4)).heuristic(torch.tensor([0, 2, 3, 4, 100]))
    assert tau.tolist() == [0.5, 0.5, 1.0, 1.5, 1.5]


def test_tempering_depends_on_torch_alone():
    assert {name.split(".")[0] for name in direct_imports("guesswhat/tempering.py")} == {"torch"}


@pytest.mark.parametrize("schedule", [Single(1.5), Parallel([1.0, 1.5]), Dynamic(4)], ids=type)
def test_any_policy_that_gives_logits_can_be_trained(schedule):
    logits, wanted = torch.zeros(3, 4, requires_grad=True), torch.tensor([2, 0, 3])  # three choices a game
    optimizer = torch.optim.SGD([logits], 0.3)
    for _ in range(40):
        actions, log_probs = schedule.sample(logits.expand(32, 3, 4))
        torch.testing.assert_close(log_probs, logits.log_softmax(1)[range(3), actions])
        rewards = (actions == wanted).float().mean(1)
        optimizer.zero_grad()
        policy_loss(log_probs, rewards, rewards.mean()).backward()
        optimizer.step()
        schedule.observe(actions)
    assert logits.softmax(1)[range(3), wanted].min() > 0.8


def test_parallel_gives_neighbouring_rows_its_temperatures_in_turn():
    actions, _ = Parallel([0.0, 100.0]).sample(torch.tensor([1.0, 0.0]).expand(4, 50, 2))
    assert actions.any(1).tolist() == [False, True, False, True]


def test_the_importance_weight_is_p_over_q():
    logits = torch.tensor([[0.2, 0.8]] * 2).log().requires_grad_()  # at tau 2, q is 1/3 and 2/3
    weights = importance_weight(logits, torch.tensor([0, 1]), 2.0)
    assert (weights.tolist(), weights.requires_grad) == (pytest.approx([0.6, 1.2]), False)


def test_the_tempered_gradient_is_onehot_minus_q_over_tau():
    logits = torch.tensor([0.2, 0.8]).log().requires_grad_()
    log_q = tempered_log_probs(logits, torch.tensor(0), 2.0)
    log_q.backward()
    assert (log_q.exp().item(), *logits.grad.tolist()) == pytest.approx([1 / 3, 1 / 3, -1 / 3])


@pytest.mark.parametrize(
    ("flags", "drift"),
    [({}, 1 / 3 - 0.2), ({"importance_weight": True}, 0), ({"tempered_gradient": True}, 0)],
)
def test_only_the_papers_gradient_moves_a_policy_whose_actions_are_all_rewarded_alike(flags, drift):
    logits = torch.tensor([0.2, 0.8]).log().requires_grad_()
    Single(2.0).sample(logits.expand(50_000, 2), **flags)[1].mean().backward()
    assert logits.grad.tolist() == pytest.approx([drift, -drift], abs=0.006)


@pytest.mark.parametrize("log_probs", [[-3.0, -4.0], [[-3.0], [-4.0]], [[-1.0, -2.0], [-4.0, 0.0]]], ids=str)
@pytest.mark.parametrize("rewards", [[1.0, 0.0], [[1.0], [0.0]]], ids=str)
@pytest.mark.parametrize("baseline", [0.25, [0.25], [0.25, 0.25], [[0.25], [0.25]]], ids=str)
def test_a_column_of_rewards_or_baselines_gives_the_same_loss(log_probs, rewards, baseline):
    assert policy_loss(*map(torch.tensor, (log_probs, rewards, baseline))) == 0.75 * 3 - 0.25 * 4


FORMS = {
    "array": np.array,
    "column": lambda values: np.array(values)[:, None],
    "reversed array": lambda values: np.array(values[::-1])[::-1],
    "list": list,
    "tuple": tuple,
    "list of tensors": lambda values: list(torch.tensor(values)),
    "series": lambda values: pd.Series(values, index=[1, 0]),
    "tensor": torch.tensor,
    "bytes": lambda values: torch.tensor(values).byte(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", [bool, int, float])
def test_every_form_of_rewards_and_baselines_gives_the_same_loss(form, kind):
    log_probs, first, second = (
        torch.tensor([[-1.0, -2.0], [-4.0, -8.0]]),
        [kind(1), kind(0)],
        [kind(0), kind(1)],
    )
    assert policy_loss(log_probs, FORMS[form](first), FORMS[form](second)) == 3 - 12
    for one in (kind(1), np.array(kind(1)), np.array([kind(1)])[0]):
        assert policy_loss(log_probs, FORMS[form](first), one) == -12


def test_a_critic_learns_nothing_from_the_policys_loss():
    value, scale = torch.zeros(4, requires_grad=True), torch.ones((), requires_grad=True)
    log_probs, rewards = torch.full((4,), -2.0, requires_grad=True), torch.tensor([1.0, 0, 1, 1])
    policy_loss(log_probs, scale * rewards, value + 0.25).backward()
    assert (value.grad, scale.grad, log_probs.grad.tolist()) == (None, None, [-0.75, 0.25, -0.75, -0.75])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("log_probs", [torch.ones(2)]),
        ("log_probs", np.ones(2)),
        ("rewards", ["a", "b"]),
        ("rewards", [[1], [1, 2]]),
        ("baseline", None),
        ("baseline", np.ones(3)),
    ],
    ids=str,
)
def test_an_argument_that_is_no_numbers_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} "):
        policy_loss(**{"log_probs": torch.ones(2, 3), "rewards": [1, 0]} | {name: value})


def test_each_action_can_have_its_own_reward():
    assert (
        policy_loss(torch.tensor([[-1.0, -2.0], [-4.0, -8.0]]), torch.tensor([[1.0, 0.0], [0.0, 1.0]])) == 9
    )


def test_a_temperature_for_each_row_is_not_taken_for_one_at_each_position():
    tempered = temper(torch.tensor([0.2, 0.8]).log().expand(2, 2, 2), torch.tensor([0.5, 2.0]))
    assert tempered[..., 0].flatten().tolist() == pytest.approx([1 / 17, 1 / 17, 1 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("call", "first", "second"),
    [
        (policy_loss, [3, 4], [4]),
        (policy_loss, [4], [1, 4]),
        (policy_loss, [4, 4], [1, 4]),
        (policy_loss, [8], [4]),
        (policy_loss, [4], [4, 4]),
        (policy_loss, [4, 3], [4, 2]),
        (policy_loss, [4], []),
        (lambda log_probs, baseline: policy_loss(log_probs, torch.ones(4), baseline), [4, 3], [3]),
        (temper, [4, 5], [5]),
        (temper, [4, 5], [4, 5]),
        (temper, [5], [4, 1]),
        (lambda logits, play: Parallel([1.0, 2.0]).sample(logits, play.long()), [4, 5], [3]),
        (lambda words, drawn: Dynamic(5).observe(words.long(), drawn.bool()), [4, 3], [3, 4]),
        (lambda logits, actions: importance_weight(logits, actions.long(), 2.0), [4, 5], [3]),
        (lambda logits, actions: tempered_log_probs(logits, actions.long(), 2.0), [4, 5], [4, 1]),
    ],
)
def test_a_wrong_shape_is_refused_with_both_shapes(call, first, second):
    with pytest.raises(ValueError, match=f"shape {re.escape(str(second))} .* shape {re.escape(str(first))}"):
        call(torch.ones(first), torch.ones(second))


def test_dynamic_takes_padded_logits_and_labels():
    dynamic, words = Dynamic(3), torch.tensor([[2, 2, 2, 2, 4, -100]])
    dynamic.observe(words, words != -100)
    assert dynamic.counts.tolist() == [0, 0, 4]
    assert dynamic.tau(torch.eye(5), None).tolist() == [0.5, 0.5, 1.0, 0.5, 0.5]
    assert dynamic.sample(100 * torch.eye(5))[0].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("shape", [(20_000,), (100, 200)])
def test_a_large_vocabulary_is_drawn_from_its_tempered_distribution(shape):
    logits, words = torch.full((1030,), -1e9), [3, 63, 64, 700, 1029]
    logits[words] = torch.tensor([1.0, 4.0, 9.0, 16.0, 100.0]).log()
    counts = draw(logits.expand(*shape, -1), 2.0).flatten().bincount(minlength=len(logits))
    assert counts.nonzero().flatten().tolist() == words
    assert (counts[words] / 20_000).tolist() == pytest.approx([0.05, 0.1, 0.15, 0.2, 0.5], abs=0.012)
