"""A run whose entropy runs away says so, and a healthy one does not."""

import csv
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
from guesswhat.report import run_warnings
from guesswhat.report.tables import table1_for_programs
from guesswhat.training import trainer
from guesswhat.training.likely_cause import BIASED_GRADIENT, HIGH_LEARNING_RATE, LARGE_BONUS, likely_cause
from guesswhat.training.runaway import find_runaway
from guesswhat.training.trainer import Trainer, TrainerSettings
from tests.support.imports import ROOT
from tests.support.simulated import simulate, write
from tests.support.tiny import RULES, make_batch, make_players


def rows(*entropies):
    return [{"epoch": epoch} | ({"entropy": value} if value else {}) for epoch, value in enumerate(entropies)]


@pytest.mark.parametrize(
    ("entropies", "expected"),
    [
        ((1.9, 2.3, 3.5, 5.4, 4.6), (2, 1.9, 5.4)),
        ((1.9, 4.0, 4.1), (1, 1.9, 4.1)),  # a long first epoch
        ((None, 2.0, 2.9), (2, 2.0, 2.9)),  # a curve that was stored with no start
        ((1.9, 1.4, 0.8, 1.1), None),
        ((0.3, 0.6), None),  # doubled, but by little
        ((4.0, 4.6), None),
        ((None,), None),
    ],
)
def test_a_runaway_is_a_large_rise_over_the_start(entropies, expected):
    assert find_runaway(rows(*entropies)) == expected


def test_no_run_of_the_demo_is_warned_of():
    runs = {}
    with (ROOT / "reports/curves/rl.csv").open() as file:
        for row in csv.DictReader(file):
            runs.setdefault((row["method"], row["seed"]), []).append(float(row["entropy"] or 0))
    assert len(runs) == 5
    assert [run for run, entropies in runs.items() if find_runaway(rows(*entropies))] == []


@pytest.mark.parametrize(
    ("method", "tempering", "cause"),
    [
        (SingleSettings(), True, BIASED_GRADIENT),
        (ParallelSettings(), True, BIASED_GRADIENT),
        (DynamicSettings(), True, BIASED_GRADIENT),
        (DynamicSettings(tau_max=1.0), True, BIASED_GRADIENT),
        (SingleSettings(tau=0.5), True, BIASED_GRADIENT),
        (SingleSettings(importance_weight=True), True, HIGH_LEARNING_RATE),
        (SingleSettings(entropy_bonus=0.1), True, LARGE_BONUS),
        (SingleSettings(), False, HIGH_LEARNING_RATE),
        (SingleSettings(tau=1), True, HIGH_LEARNING_RATE),
    ],
)
def test_the_gradients_bias_is_blamed_only_where_there_is_one(method, tempering, cause):
    assert likely_cause(method, tempering, is_runaway=True) == cause


@pytest.mark.parametrize("flattens", [False, True])
def test_the_log_warns_once_in_the_epoch_where_it_happens(monkeypatch, caplog, flattens):
    monkeypatch.setattr(trainer, "FIRST_GAMES", 32)
    players, games = make_players(), make_batch(32)
    settings = TrainerSettings(SingleSettings(), RULES, RLSettings(epochs=3, batch_size=32, lr=0))
    players.qgen.output.weight.data *= 3
    caplog.set_level("INFO")
    run = Trainer(players, settings, train=games, valid=games, published={2: 55.63})
    for _ in run.steps():
        if flattens:
            with torch.no_grad():
                players.qgen.output.weight.zero_()
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert [("in epoch 2" in text, BIASED_GRADIENT in text) for text in warnings] == [(True, True)] * flattens
    assert run.curve.epochs[0]["entropy"] == run.curve.epochs[1]["entropy"]
    lines = [line for line in caplog.messages if " of 3" in line]
    assert [("(published: 55.63%)" in line, line.endswith(" left")) for line in lines] == [
        (False, True),
        (True, True),
        (False, True),
    ]


@pytest.mark.slow
def test_the_report_marks_the_row_and_gives_the_cause(tmp_path, report):
    stored = simulate(tmp_path / "stored")
    first = stored.rl["dynamic", 1]
    stored.rl["dynamic", 1] = replace(
        first, epochs=[*first.epochs, first.epochs[0] | {"epoch": 2, "entropy": 5}]
    )
    assert [row[-1] for row in table1_for_programs(stored, [])][-3:] == [
        "",
        "",
        "its entropy ran away in 1 of 3 runs",
    ]
    assert HIGH_LEARNING_RATE in run_warnings.cause_note(replace(stored, tempering=False))
    write(stored, ReportSettings(1), tmp_path)
    for page in ("summary.md", "table1.tex"):
        assert "entropy ran away in 1 of 3 runs" in (tmp_path / page).read_text()
    for page in ("table1.md", "index.html", "summary.md"):
        text = (tmp_path / page).read_text()
        assert "ran away in Dynamic-TPG (from 1.0 to 5.0 nats per word)" in text
        assert "Dynamic-TPG: Words are drawn" in text
        assert "That gradient is biased" in text
        assert "ran away" not in (report / page).read_text()
    stored.rl["dynamic", 2] = replace(
        first, epochs=[*first.epochs, first.epochs[0] | {"epoch": 2, "entropy": 6}]
    )
    assert "Dynamic-TPG (at worst from 1.0 to 6.0 nats per word)" in run_warnings.runaway_note(stored)
