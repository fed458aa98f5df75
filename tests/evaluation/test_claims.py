"""The verdicts, on simulated runs whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from guesswhat.config.settings import PAPER_METHODS, ComparisonSettings, ParallelSettings, SingleSettings
from guesswhat.evaluation.claims import Design, gains, judge, worst
from guesswhat.evaluation.comparisons import Evidence

ENTRIES = PAPER_METHODS | {
    "twice": ParallelSettings(taus=[1, 1]),
    "frozen": SingleSettings(tau=1, freeze="qgen"),
}
METHODS = tuple(ENTRIES)
DESIGN, NO_CONTROLS = Design(ENTRIES, list(PAPER_METHODS)), Design(PAPER_METHODS, list(PAPER_METHODS))
LANGUAGE = ("words", "question_diversity", "lexical_diversity", "narrows_category", "narrows_position")
QUIET = {(measure, method): 0.02 for measure in ("success", "seconds") for method in METHODS}


def simulate(seeds, shift=None, spread=None):
    """Every measure is 50 with a spread of 1, but for the `shift` and `spread` of (measure, method)."""
    rng, shift, spread = np.random.default_rng(0), shift or {}, spread or {}
    measures = {
        measure: {
            method: rng.normal(
                50 + shift.get((measure, method), 0), spread.get((measure, method), 1), seeds
            ).tolist()
            for method in METHODS
        }
        for measure in ("success", "seconds", *LANGUAGE, "sampled_success")
    }
    measures["success"]["supervised"] = [50.0] * seeds
    return measures


def claims(measures, design=DESIGN):
    return {claim.key: claim for claim in judge(Evidence(measures, {}), design)}


def verdicts(measures, design=DESIGN):
    return {key: claim.verdict for key, claim in claims(measures, design).items()}


def tails(design):
    return {key: claim.comparisons[0].tail for key, claim in claims(simulate(3), design).items()}


def test_the_three_tpgs_are_primary_and_alone_share_the_error():
    found = tails(DESIGN)
    primary = [key for key, claim in claims(simulate(3)).items() if claim.kind == "primary"]
    assert primary == ["beats-single", "beats-parallel", "beats-dynamic"]
    assert sum(2 * found[key] for key in primary) == pytest.approx(0.05)
    assert {found[key] for key in ("rl", "longer", "budget", "beats-twice", "beats-frozen")} == {0.025}


def test_a_difference_has_one_interval_wherever_it_is_judged():
    found = claims(simulate(5))
    assert found["single"].comparisons[0].interval == found["beats-single"].comparisons[0].interval
    assert found["best"].comparisons[0].interval == found["beats-dynamic"].comparisons[0].interval


def test_a_user_adds_a_comparison_and_can_change_which_are_primary():
    declared = [ComparisonSettings("twice", "single", gain=1, primary=True)]
    assert tails(replace(DESIGN, declared=declared))["beats-twice--single"] == 0.025 / 4
    design = replace(
        DESIGN, declared=[*declared, ComparisonSettings("single"), ComparisonSettings("dynamic")]
    )
    assert [tails(design)[f"beats-{name}"] for name in ("parallel", "single")] == [0.025 / 2, 0.025]
    found = verdicts(simulate(10, {("success", "twice"): 2}, QUIET), design)
    assert (found["beats-twice--single"], found["beats-twice"]) == (
        "holds",
        "holds, but gain ruled out",
    )


def test_sampled_play_is_judged_on_its_own_scores():
    shift = {("success", "parallel"): 9, ("sampled_success", "parallel"): -9}
    claim = claims(simulate(10, shift))["beats-parallel"]
    assert (claim.verdict, worst(claim.sampled)) == ("holds", "does not hold")


PLANTED = {
    "rl": [("success", method) for method in METHODS[:4]],
    "beats-single": [("success", "single")],
    "beats-parallel": [("success", "parallel")],
    "beats-dynamic": [("success", "dynamic")],
    "best": [("success", "dynamic")],
    "longer": [("words", method) for method in METHODS[1:4]],
    "varied": [(measure, method) for measure in LANGUAGE[1:3] for method in METHODS[1:4]],
    "category": [("narrows_category", method) for method in METHODS[1:4]],
    "position": [("narrows_position", method) for method in METHODS[1:4]],
    "budget": [("success", "parallel")],
}


@pytest.mark.parametrize(("seeds", "effect"), [(3, 30), (10, 5)])
@pytest.mark.parametrize("claim", PLANTED)
def test_a_planted_effect_holds_and_its_reverse_does_not(claim, seeds, effect):
    for sign, verdict in ((1, "holds"), (-1, "does not hold")):
        assert verdicts(simulate(seeds, dict.fromkeys(PLANTED[claim], sign * effect)))[claim] == verdict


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
        ("beats-parallel", {}, {}, "gain ruled out"),
        ("beats-parallel", {("success", "parallel"): 4.4}, {}, "holds"),
        ("beats-dynamic", {("success", "dynamic"): 4.4}, {}, "holds, but gain ruled out"),
        ("best", {("success", "dynamic"): 5, ("success", "parallel"): 9}, {}, "does not hold"),
        ("best", {("success", "dynamic"): 5, ("success", "parallel"): 5}, {}, "gain ruled out"),
        ("budget", {("success", "parallel"): 5, ("success", "twice"): 5}, {}, "gain ruled out"),
        ("guesser", {("success", "reinforce"): 20, ("success", "frozen"): 8}, {}, "holds"),
        ("guesser", {("success", "reinforce"): 20, ("success", "frozen"): 12}, {}, "does not hold"),
    ],
)
def test_margins_gains_and_controls(claim, shift, spread, verdict, seeds):
    assert verdicts(simulate(seeds, shift, QUIET | spread))[claim] == verdict


@pytest.mark.parametrize(("unsteady", "verdict"), [("single", "holds"), ("parallel", "does not hold")])
def test_the_steadier_method_is_found(unsteady, verdict):
    assert verdicts(simulate(10, spread=QUIET | {("success", unsteady): 5}))["steadier"] == verdict


def test_one_seed_equal_seeds_or_a_missing_run_cannot_tell():
    shift = {("success", method): 30 for method in METHODS[:4]}
    once = simulate(1, shift)
    assert set(verdicts(once).values()) == {"cannot tell"}
    thrice = {measure: {m: values * 3 for m, values in own.items()} for measure, own in once.items()}
    assert set(verdicts(thrice).values()) == {"cannot tell"}
    measures = simulate(10, shift)
    for claim in ("budget", "guesser"):
        assert [verdicts(measures, each)[claim] for each in (DESIGN, NO_CONTROLS)] == ["holds", "cannot tell"]
    assert gains(measures, ENTRIES) == pytest.approx((0, 30), abs=1)


def test_with_one_method_the_papers_claims_say_what_is_missing():
    measures = {name: {"dynamic": own["dynamic"]} for name, own in simulate(3).items()}
    found = claims(measures, Design({"dynamic": ENTRIES["dynamic"]}, ["dynamic"]))
    assert found["beats-dynamic"].comparisons[0].missing == "REINFORCE was not run"
    assert "primary" not in {claim.kind for claim in found.values()}
