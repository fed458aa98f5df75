from itertools import combinations

import numpy as np
import pytest

from guesswhat.config.settings import PAPER_METHODS, OptimizerSettings, ParallelSettings, SingleSettings
from guesswhat.evaluation.controls import (
    EQUAL_BUDGET,
    GUESSER_ALONE,
    find_controls,
    find_reruns,
    matched_reinforce,
)
from guesswhat.evaluation.intervals import luck


def test_controls_are_known_by_their_settings():
    methods = {
        "parallel": ParallelSettings(),
        "thrice": ParallelSettings(taus=[1, 1, 1]),
        "tuned": ParallelSettings(taus=[1, 1], rl=OptimizerSettings(lr=1)),
        "hot": SingleSettings(tau=2, freeze="qgen"),
        "deaf": SingleSettings(tau=1, freeze="guesser"),
    }
    assert find_controls(methods) == {}
    methods |= {"twice": ParallelSettings(taus=[1, 1]), "frozen": SingleSettings(tau=1, freeze="qgen")}
    assert find_controls(methods) == {EQUAL_BUDGET: "twice", GUESSER_ALONE: "frozen"}


def test_a_match_needs_the_same_games_and_the_same_tuning():
    tuning = OptimizerSettings(batch_size=16)
    methods = PAPER_METHODS | {
        "plus": ParallelSettings(taus=[1, 1], guesser="belief", rl=tuning),
        "bonus": SingleSettings(tau=1, entropy_bonus=0.1),
        "twice": ParallelSettings(taus=[1, 1]),
        "tuned": SingleSettings(tau=1, rl=tuning),
    }
    assert [matched_reinforce(methods, name) for name in ("plus", "bonus")] == [None, "reinforce"]
    assert matched_reinforce(methods | {"both": ParallelSettings(taus=[1, 1], rl=tuning)}, "plus") == "both"


def test_a_rerun_differs_from_reinforce_in_its_seed_alone_and_counts_once():
    again = {name: SingleSettings(tau=1, reseed=reseed) for name, reseed in (("copy", 0), ("b", 1), ("c", 1))}
    assert find_reruns(PAPER_METHODS | again | {"hot": SingleSettings(reseed=2)}) == ["c"]


def test_luck_counts_the_sets_of_three_runs_that_span_the_published_range():
    runs = np.random.default_rng(0).normal(80, 3, 12).tolist()
    by_hand = np.mean([max(three) - min(three) >= 4.65 for three in combinations(runs, 3)])
    assert luck([runs, runs]).share.estimate == pytest.approx(100 * by_hand)
    assert luck([runs[:2]] * 2) is None
    assert luck([runs]) is None  # one pretraining gives no interval


def test_luck_is_not_the_difference_between_pretrainings():
    found = luck([[50, 51, 52], [70, 71, 72], [90, 91, 92], [60, 61, 65]])
    assert found.share == pytest.approx((25, 0.63, 80.59), abs=0.01)  # Clopper and Pearson's, for 1 of 4
