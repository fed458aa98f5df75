"""Why the paper's gradient can collapse a policy, and that the log and the report say when it has."""

from dataclasses import replace

import pytest
import torch

from guesswhat.config.settings import (
    DynamicSettings,
    ParallelSettings,
    ReportSettings,
    RLSettings,
    SingleSettings,
)
from guesswhat.report.run_warnings import cause_note, hidden_falls
from guesswhat.tempering import Dynamic, Single, policy_loss
from guesswhat.training import trainer
from guesswhat.training.collapse import find_collapse, find_final_fall
from guesswhat.training.likely_cause import BIASED_GRADIENT, HIGH_LEARNING_RATE, LARGE_BONUS, likely_cause
from guesswhat.training.trainer import Trainer, TrainerSettings
from tests.support.simulated import read_rows, simulate, write
from tests.support.tiny import RULES, make_batch, make_players

# A policy with one choice between two words. It says the first with probability 0.8, although the second wins
# more often. The baseline is below both, as a running mean is while a policy improves.
PROBABILITIES = [0.8, 0.2]
WINS = torch.tensor([0.7, 0.9])
BASELINE = 0.5
DRAWS = 400_000


def mean_update(schedule, logits, draws, wins=WINS, baseline=BASELINE, **correction):
    """Return the mean gradient ascent step for the logits, as the library computes it from sampled words."""
    logits = logits.clone().requires_grad_()
    generator = torch.Generator().manual_seed(0)
    words, log_probs = schedule.sample(logits.expand(draws, -1), generator=generator, **correction)
    policy_loss(log_probs, wins[words], baseline).backward()
    return -logits.grad / draws


# The first logit's gradient of log p is 0.2 if the first word is drawn, and -0.8 if the second is. Their
# advantages are 0.2 and 0.4. At a temperature of 0.5, they are drawn with q = 16/17 and 1/17. The gradient of
# log q is 2 * (1/17) for the first word, and 2 * (-16/17) for the second.
@pytest.mark.parametrize(
    ("schedule", "correction", "expected"),
    [
        (Single(1.0), {}, 0.8 * 0.2 * 0.2 - 0.2 * 0.4 * 0.8),  # -0.032: toward the better word
        (Single(0.5), {}, 16 / 17 * 0.2 * 0.2 - 1 / 17 * 0.4 * 0.8),  # +0.019: toward the worse word
        (Dynamic(2), {}, 16 / 17 * 0.2 * 0.2 - 1 / 17 * 0.4 * 0.8),  # a rare word's temperature is 0.5
        (Single(0.5), {"tempered_gradient": True}, 16 / 17 * 0.2 * 2 / 17 - 1 / 17 * 0.4 * 32 / 17),  # -0.022
    ],
)
def test_below_a_temperature_of_one_the_papers_update_favours_the_likelier_word_though_it_is_worse(
    schedule, correction, expected
):
    update = mean_update(schedule, torch.tensor(PROBABILITIES).log(), DRAWS, **correction)
    assert update.tolist() == pytest.approx([expected, -expected], abs=0.001)


@pytest.mark.parametrize(
    ("tau", "correction", "final_word"), [(1.0, {}, 1), (0.5, {}, 0), (0.5, {"tempered_gradient": True}, 1)]
)
def test_repeating_that_update_makes_the_policy_sure_of_the_worse_word(tau, correction, final_word):
    logits = torch.tensor(PROBABILITIES).log()
    for _ in range(200):
        logits += 5 * mean_update(Single(tau), logits, 2000, **correction)
    assert logits.softmax(0)[final_word] > 0.9


# If both words win 70% of the games, there is nothing to learn, and the update is the bias (r - b)(q - p)
# alone. The first word's q is 16/17 at a temperature of 0.5, and 2/3 at a temperature of 2.
@pytest.mark.parametrize(
    ("tau", "baseline", "expected"),
    [
        (2.0, 0.5, 0.2 * (2 / 3 - 0.8)),  # flatter
        (2.0, 0.9, -0.2 * (2 / 3 - 0.8)),  # sharper
        (0.5, 0.5, 0.2 * (16 / 17 - 0.8)),  # sharper
        (0.5, 0.9, -0.2 * (16 / 17 - 0.8)),  # flatter
        (1.0, 0.9, 0),
    ],
)
def test_the_bias_changes_its_sign_with_the_temperature_and_with_the_advantage(tau, baseline, expected):
    logits = torch.tensor(PROBABILITIES).log()
    equal_words = {"wins": torch.tensor([0.7, 0.7]), "baseline": baseline}
    update = mean_update(Single(tau), logits, DRAWS, **equal_words)
    assert update[0].item() == pytest.approx(expected, abs=0.001)
    exact_update = mean_update(Single(tau), logits, DRAWS, **equal_words, tempered_gradient=True)
    assert exact_update[0].item() == pytest.approx(0, abs=0.001)


def rows(*epochs):
    return [
        {"epoch": epoch, "games": epoch, "valid_success": success, "entropy": entropy}
        for epoch, (success, entropy) in enumerate(epochs)
    ]


@pytest.mark.parametrize(
    ("epochs", "collapse", "final_fall"),
    [
        ([(50, 0.9), (70, 0.4), (65, 0.1), (30, 0.0), (26, 0.0)], (3, 30, 70), (4, 26, 70)),
        ([(50, 0.9), (70, 0.4), (30, 0.0), (68, 0.2)], (2, 30, 70), None),  # it recovered
        ([(50, 0.9), (20, 0.0), (21, 0.0)], (1, 20, 50), None),  # before the first validation
        ([(50, 0.9), (70, 0.4), (76, 0.1), (71, 0.05)], None, None),  # sure of its words, and right
        ([(50, 0.9), (70, 1.5), (30, 4.0)], None, (2, 30, 70)),  # a runaway
        ([(50, 0.9)], None, None),
    ],
)
def test_a_collapse_is_a_fall_of_both_success_and_entropy(epochs, collapse, final_fall):
    assert find_collapse(rows(*epochs)) == collapse
    assert find_final_fall(rows(*epochs)) == final_fall


def test_success_that_is_given_up_for_the_methods_own_reward_is_no_fall():
    curve = rows((80, 0.9), (75, 0.3), (60, 0.1))
    curve = [row | {"valid_reward": 0.1 * row["epoch"]} for row in curve]
    assert (find_collapse(curve), find_final_fall(curve)) == (None, None)


@pytest.mark.parametrize(
    ("method", "tempering", "cause"),
    [
        (DynamicSettings(), True, BIASED_GRADIENT),
        (DynamicSettings(tau_min=1.0), True, BIASED_GRADIENT),
        (DynamicSettings(tau_min=1.0, tau_max=1.0), True, HIGH_LEARNING_RATE),
        (SingleSettings(tau=0.5), True, BIASED_GRADIENT),
        (DynamicSettings(), False, HIGH_LEARNING_RATE),
        (DynamicSettings(tempered_gradient=True), True, HIGH_LEARNING_RATE),
        (ParallelSettings(), True, BIASED_GRADIENT),
        (ParallelSettings(taus=[1.0, 1.0]), True, HIGH_LEARNING_RATE),
        (SingleSettings(tau=1.0, entropy_bonus=0.1), True, HIGH_LEARNING_RATE),
    ],
)
def test_the_gradients_bias_is_blamed_only_where_there_is_one(method, tempering, cause):
    assert likely_cause(method, tempering, is_runaway=False) == cause


@pytest.mark.parametrize("collapses", [False, True])
def test_the_log_warns_once_of_a_collapse_and_gives_the_last_epochs_success(monkeypatch, caplog, collapses):
    successes = iter([50, 70, 25, 20] if collapses else [50, 70, 69, 68])
    monkeypatch.setattr(trainer, "validate", lambda *_: {"valid_success": next(successes)})
    players, games = make_players(), make_batch(32)
    settings = TrainerSettings(DynamicSettings(), RULES, RLSettings(epochs=3, batch_size=32, lr=0))
    run = Trainer(players, settings, train=games, valid=games)
    for _ in run.steps():
        players.qgen.output.weight.data *= 100  # makes QGen sure of its words
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert len(warnings) == (2 if collapses else 0)
    if collapses:
        assert all(part in warnings[0] for part in ("In epoch 2", "from 70.0% to 25.0%", BIASED_GRADIENT))
        assert "ended at 20.0%, far below the 70.0% of epoch 1" in warnings[1]


@pytest.mark.slow
def test_the_report_marks_a_collapse_and_shows_the_last_epoch(tmp_path, report):
    stored = simulate(tmp_path / "stored")
    for seed, last_success in ((1, 20), (2, 30)):
        epochs = rows((50, 0.9), (70, 0.4), (last_success, 0.0))
        stored.rl["dynamic", seed] = replace(
            stored.rl["dynamic", seed], epochs=[row | {"updates": row["epoch"]} for row in epochs]
        )
    write(stored, ReportSettings(1), tmp_path)
    warning = "it collapsed in 2 of 3 runs"
    assert [row["Warning"] for row in read_rows(tmp_path / "tables/table1.csv")][-2:] == ["", warning]
    last_epochs = [row["last_valid_success"] for row in read_rows(tmp_path / "runs.csv")]
    assert [float(success) for success in last_epochs[-2:]] == [20, 30]
    for page in ("table1.md", "index.html", "summary.md"):
        text = (tmp_path / page).read_text()
        assert "Dynamic-TPG collapsed by epoch 2" in text
        assert "That gradient is biased" in text
        assert "2 of 3 runs of Dynamic-TPG ended at 25% on average, down from 70%" in text
        assert "Dynamic-TPG \N{DOUBLE DAGGER}" in text
        assert "collapse" not in (report / page).read_text().replace("border-collapse: collapse", "")
    assert "During training, Dynamic-TPG collapsed in 2 of 3 runs" in (tmp_path / "summary.md").read_text()


@pytest.mark.parametrize(("last_entropy", "is_told"), [(5.0, True), (0.9, False)])
def test_the_opening_tells_of_a_fall_that_came_with_a_runaway(tmp_path, last_entropy, is_told):
    stored = simulate(tmp_path)
    epochs = rows((50, 0.9), (70, 0.9), (30, last_entropy))
    stored.rl["dynamic", 1] = replace(stored.rl["dynamic", 1], epochs=epochs)
    assert ("Dynamic-TPG ended far below its best success in 1 of 3 runs" in hidden_falls(stored)) == is_told


def test_the_opening_counts_the_falls_too_if_only_some_of_them_are_collapses(tmp_path):
    stored = simulate(tmp_path)
    for seed, last_entropy in ((1, 0.1), (2, 5.0)):
        epochs = rows((50, 0.9), (70, 0.9), (30, last_entropy))
        stored.rl["dynamic", seed] = replace(stored.rl["dynamic", seed], epochs=epochs)
    expected = "Dynamic-TPG collapsed in 1 of 3 runs, and ended far below its best success in 2 of 3 runs."
    assert expected in hidden_falls(stored)


@pytest.mark.slow
def test_a_method_that_fails_in_both_ways_is_given_both_causes(tmp_path):
    stored = simulate(tmp_path)
    stored.methods["dynamic"] = DynamicSettings(entropy_bonus=0.1)
    for seed, last_epoch in ((1, (20, 0.0)), (2, (60, 5.0))):
        stored.rl["dynamic", seed] = replace(stored.rl["dynamic", seed], epochs=rows((70, 0.9), last_epoch))
    note = cause_note(stored)
    assert LARGE_BONUS in note
    assert BIASED_GRADIENT in note
