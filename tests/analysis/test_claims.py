"""The verdicts, on simulated runs whose truth is known."""

from collections import Counter

import numpy as np
import pytest

from guesswhat.analysis.claims import EQUAL_BUDGET, GUESSER_ALONE, SHARES, TAIL, find_controls, gains, judge
from guesswhat.analysis.intervals import mean_interval, ratio_interval, spread_ratio_interval
from guesswhat.config.settings import ParallelSettings, SingleSettings

METHODS = ("reinforce", "single", "parallel", "dynamic", "twice", "frozen")
CONTROLS = {EQUAL_BUDGET: "twice", GUESSER_ALONE: "frozen"}
LANGUAGE = ("words", "question_diversity", "lexical_diversity", "narrows_category", "narrows_position")


def simulate(rng, seeds, shift=None, spread=None, shared=0.0):
    """Every measure is 50 with a spread of 1, but for the `shift` and `spread` of (measure, method)."""
    measures = {}
    for measure in ("success", "seconds", *LANGUAGE):
        luck = shared * rng.normal(size=seeds)
        measures[measure] = {
            method: (
                50
                + (shift or {}).get((measure, method), 0)
                + luck
                + (spread or {}).get((measure, method), 1) * rng.normal(size=seeds)
            ).tolist()
            for method in METHODS
        }
    measures["success"]["supervised"] = [50.0]
    return measures


def verdicts(measures, controls=CONTROLS):
    return {claim.key: claim.verdict for claim in judge(measures, controls)}


def test_intervals_worked_out_from_tables():
    assert mean_interval([1, 2, 3]) == pytest.approx((2, 2 - 2.4841, 2 + 2.4841), abs=1e-4)
    assert ratio_interval([1, 4], [1, 1]).estimate == pytest.approx(2)
    assert spread_ratio_interval([0, 2, 4], [0, 1, 2]) == pytest.approx((2, 2 / 39**0.5, 2 * 39**0.5))


@pytest.mark.parametrize("seeds", [3, 8])
def test_95_percent_intervals_cover(seeds):
    draws = np.random.default_rng(0).normal(50, 3, (2000, 2, seeds)).tolist()
    for interval, truth in ((lambda a, b: mean_interval(a), 50), (spread_ratio_interval, 1)):
        covered = [low < truth < high for _, low, high in (interval(a, b) for a, b in draws)]
        assert np.mean(covered) == pytest.approx(0.95, abs=0.015)


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "shared", "spread"), [(3, 0, 1), (3, 2, 5), (10, 0, 1)])
def test_with_no_true_difference_holds_is_as_rare_as_stated(seeds, shared, spread):
    rng, pages, wrong = np.random.default_rng(0), 2000, Counter()
    # "Comparable" and "no more" are true when nothing differs, so those two are put on their margins.
    shift = {("success", "single"): -2, ("success", "dynamic"): 0, ("seconds", "dynamic"): 4.99}
    for _ in range(pages):
        measures = simulate(rng, seeds, shift, {("success", "reinforce"): spread}, shared)
        held = [key for key, verdict in verdicts(measures).items() if verdict == "holds"]
        wrong.update([*held, *["any"][: len(held)]])
    assert 0.01 < wrong.pop("any") / pages <= 0.05
    assert max(wrong.values()) / pages < 2.5 * TAIL


def test_the_comparisons_spend_just_the_stated_error():
    comparisons = {
        c.what: c for claim in judge(simulate(np.random.default_rng(0), 3), {}) for c in claim.comparisons
    }
    assert sum(np.isfinite([c.above, c.below]).sum() for c in comparisons.values()) == SHARES


PLANTED = {
    "rl": [("success", method) for method in METHODS[:4]],
    "parallel": [("success", "parallel")],
    "dynamic": [("success", "dynamic")],
    "best": [("success", "dynamic")],
    "longer": [("words", method) for method in METHODS[1:4]],
    "varied": [(measure, method) for measure in LANGUAGE[1:3] for method in METHODS[1:4]],
    "category": [("narrows_category", method) for method in METHODS[1:4]],
    "position": [("narrows_position", method) for method in METHODS[1:4]],
    "budget": [("success", "parallel")],
}


@pytest.mark.parametrize(("seeds", "effect"), [(3, 30), (10, 4)])
@pytest.mark.parametrize("claim", PLANTED)
def test_a_planted_effect_holds_and_its_reverse_does_not(claim, seeds, effect):
    rng = np.random.default_rng(0)
    for sign, verdict in ((1, "holds"), (-1, "does not hold")):
        assert verdicts(simulate(rng, seeds, dict.fromkeys(PLANTED[claim], sign * effect)))[claim] == verdict


@pytest.mark.parametrize("seeds", [3, 10])
@pytest.mark.parametrize(
    ("claim", "shift", "spread", "verdict"),
    [
        ("single", {("success", "single"): 1}, {}, "holds"),
        ("single", {("success", "single"): 3}, {}, "does not hold"),
        ("single", {("success", "single"): -3}, {}, "does not hold"),
        ("single", {}, {("success", "single"): 20}, "cannot tell"),
        ("cost", {("seconds", "dynamic"): 2}, {}, "holds"),
        ("cost", {("seconds", "dynamic"): 8}, {}, "does not hold"),
        ("steadier", {}, {("success", "single"): 5}, "holds"),
        ("steadier", {}, {("success", "parallel"): 5}, "does not hold"),
        ("best", {("success", "dynamic"): 5, ("success", "parallel"): 9}, {}, "does not hold"),
        ("best", {("success", "dynamic"): 5, ("success", "parallel"): 5}, {}, "cannot tell"),
        ("budget", {("success", "parallel"): 5, ("success", "twice"): 5}, {}, "cannot tell"),
        ("guesser", {("success", "reinforce"): 20, ("success", "frozen"): 8}, {}, "holds"),
        ("guesser", {("success", "reinforce"): 20, ("success", "frozen"): 12}, {}, "does not hold"),
    ],
)
def test_margins_spreads_and_controls(claim, shift, spread, verdict, seeds):
    quiet = {(measure, method): 0.02 for measure in ("success", "seconds") for method in METHODS}
    assert verdicts(simulate(np.random.default_rng(0), seeds, shift, quiet | spread))[claim] == verdict


def test_one_seed_equal_seeds_or_a_missing_run_cannot_tell():
    rng, shift = np.random.default_rng(0), {("success", method): 30 for method in METHODS[:4]}
    once = simulate(rng, 1, shift)
    assert set(verdicts(once).values()) == {"cannot tell"}
    thrice = {measure: {m: values * 3 for m, values in own.items()} for measure, own in once.items()}
    assert set(verdicts(thrice).values()) == {"cannot tell"}
    measures = simulate(rng, 10, shift)
    assert [verdicts(measures, c)["budget"] for c in (CONTROLS, {})] == ["holds", "cannot tell"]
    assert [verdicts(measures, c)["guesser"] for c in (CONTROLS, {})] == ["holds", "cannot tell"]
    assert gains(measures, CONTROLS) == pytest.approx((0, 30), abs=1)


def test_controls_are_known_by_their_settings():
    methods = {
        "parallel": ParallelSettings(),
        "thrice": ParallelSettings(taus=[1, 1, 1]),
        "hot": SingleSettings(tau=2, freeze="qgen"),
        "deaf": SingleSettings(tau=1, freeze="guesser"),
    }
    assert find_controls(methods) == {}
    methods |= {"twice": ParallelSettings(taus=[1, 1]), "frozen": SingleSettings(tau=1, freeze="qgen")}
    assert find_controls(methods) == CONTROLS
