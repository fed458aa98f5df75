"""The verdicts, on simulated runs whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from guesswhat.config.settings import (
    PAPER_METHODS,
    ComparisonSettings,
    GameSettings,
    OptimizerSettings,
    ParallelSettings,
    RLSettings,
    SingleSettings,
)
from guesswhat.evaluation.claims import Design, judge, worst_verdict
from guesswhat.evaluation.comparisons import Evidence
from guesswhat.evaluation.controls import find_controls

ENTRIES = PAPER_METHODS | {
    "twice": ParallelSettings(taus=[1, 1], control_for="parallel"),
    "frozen": SingleSettings(tau=1, freeze="qgen", control_for="reinforce"),
}
METHODS = tuple(ENTRIES)
LANGUAGE = ("words", "question_diversity", "lexical_diversity", "narrows_category", "narrows_position")
QUIET = {(measure, method): 0.02 for measure in ("success", "seconds") for method in METHODS}


def design_of(entries):
    return Design(
        entries, list(PAPER_METHODS), controls=find_controls(entries, RLSettings(), GameSettings(), {})
    )


DESIGN = design_of(ENTRIES)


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
    judged = tails(DESIGN)
    primary = [key for key, claim in claims(simulate(3)).items() if claim.kind == "primary"]
    assert primary == ["beats-single", "beats-parallel", "beats-dynamic"]
    assert sum(2 * judged[key] for key in primary) == pytest.approx(0.05)
    assert {judged[key] for key in ("rl", "longer", "control-twice", "beats-twice", "beats-frozen")} == {
        0.025
    }


def test_a_difference_has_one_interval_wherever_it_is_judged():
    judged = claims(simulate(5))
    assert judged["single"].comparisons[0].interval == judged["beats-single"].comparisons[0].interval
    assert judged["best"].comparisons[0].interval == judged["beats-dynamic"].comparisons[0].interval


def test_a_user_adds_a_comparison_and_can_change_which_are_primary():
    declared = [ComparisonSettings("twice", "single", gain=1, primary=True)]
    assert tails(replace(DESIGN, declared=declared))["beats-twice--single"] == 0.025 / 4
    design = replace(
        DESIGN, declared=[*declared, ComparisonSettings("single"), ComparisonSettings("dynamic")]
    )
    assert [tails(design)[f"beats-{name}"] for name in ("parallel", "single")] == [0.025 / 2, 0.025]
    judged = verdicts(simulate(10, {("success", "twice"): 2}, QUIET), design)
    assert (judged["beats-twice--single"], judged["beats-twice"]) == (
        "holds",
        "holds, but gain ruled out",
    )


def test_sampled_play_is_judged_on_its_own_scores():
    shift = {("success", "parallel"): 9, ("sampled_success", "parallel"): -9}
    claim = claims(simulate(10, shift))["beats-parallel"]
    assert (claim.verdict, worst_verdict(claim.sampled)) == ("holds", "does not hold")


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
    "control-twice": [("success", "parallel")],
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
        ("control-twice", {("success", "parallel"): 5, ("success", "twice"): 5}, {}, "gain ruled out"),
        ("control-frozen", {("success", "reinforce"): 20, ("success", "frozen"): 8}, {}, "holds"),
        ("control-frozen", {("success", "reinforce"): 20, ("success", "frozen"): 12}, {}, "does not hold"),
    ],
)
def test_margins_gains_and_controls(claim, shift, spread, verdict, seeds):
    assert verdicts(simulate(seeds, shift, QUIET | spread))[claim] == verdict


@pytest.mark.parametrize(("unsteady", "verdict"), [("single", "holds"), ("parallel", "does not hold")])
def test_the_steadier_method_is_found(unsteady, verdict):
    assert verdicts(simulate(10, spread=QUIET | {("success", unsteady): 5}))["steadier"] == verdict


def test_one_seed_or_equal_seeds_cannot_tell():
    shift = {("success", method): 30 for method in METHODS[:4]}
    once = simulate(1, shift)
    assert set(verdicts(once).values()) == {"cannot tell"}
    thrice = {
        measure: {name: values * 3 for name, values in scores.items()} for measure, scores in once.items()
    }
    assert set(verdicts(thrice).values()) == {"cannot tell"}


def test_a_control_that_is_not_declared_gets_no_claim():
    undeclared = {name: replace(method, control_for=None) for name, method in ENTRIES.items()}
    assert set(claims(simulate(3))) - set(claims(simulate(3), design_of(undeclared))) == {
        "control-twice",
        "control-frozen",
    }


def test_a_control_keeps_its_verdict_at_another_learning_rate():
    measures = simulate(10, {("success", method): 30 for method in METHODS[:4]})
    tuned = ENTRIES | {
        "twice": replace(ENTRIES["twice"], rl=OptimizerSettings(lr=0.5)),
        "frozen": replace(ENTRIES["frozen"], rl=OptimizerSettings(guesser_lr=0.5)),
    }
    before, after = claims(measures), claims(measures, design_of(tuned))
    for key, unequal in (
        ("control-twice", ["taus", "rl.lr"]),
        ("control-frozen", ["freeze", "rl.guesser_lr"]),
    ):
        assert after[key].verdict == "holds"
        assert after[key].comparisons == before[key].comparisons
        assert after[key].control.unequal_keys == unequal


def test_as_many_games_are_claimed_only_of_a_control_that_has_them():
    thrice = ENTRIES | {"twice": replace(ENTRIES["twice"], taus=[1, 1, 1])}
    assert "as many games" in claims(simulate(3))["control-twice"].statement
    assert "as many games" not in claims(simulate(3), design_of(thrice))["control-twice"].statement


def test_each_of_several_controls_has_a_claim_and_a_statement_of_its_own():
    entries = ENTRIES | {"frozen": replace(ENTRIES["twice"], rl=OptimizerSettings(lr=0.5))}
    judged = claims(simulate(10, {("success", "frozen"): 9, ("success", "twice"): -9}), design_of(entries))
    assert (judged["control-twice"].verdict, judged["control-frozen"].verdict) == ("holds", "does not hold")
    assert judged["control-twice"].statement != judged["control-frozen"].statement


def test_a_control_of_a_primary_pair_has_the_corrected_interval():
    entries = ENTRIES | {"reinforce": replace(ENTRIES["reinforce"], control_for="dynamic")}
    assert tails(design_of(entries))["control-reinforce"] == 0.025 / 3


def test_without_tempering_only_the_control_of_a_tpg_loses_its_claim():
    judged = claims(simulate(3), replace(DESIGN, tempering=False))
    assert [key for key, claim in judged.items() if claim.control] == ["control-frozen"]


def test_with_one_method_the_papers_claims_say_what_is_missing():
    measures = {name: {"dynamic": scores["dynamic"]} for name, scores in simulate(3).items()}
    judged = claims(measures, Design({"dynamic": ENTRIES["dynamic"]}, ["dynamic"]))
    assert judged["beats-dynamic"].comparisons[0].why_no_interval == "REINFORCE was not run"
    assert "primary" not in {claim.kind for claim in judged.values()}
