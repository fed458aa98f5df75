"""Intervals over seeds: worked examples, and their coverage and power on runs like the real ones."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from guesswhat.evaluation.claims import Claim, Kind
from guesswhat.evaluation.comparisons import Comparison, Evidence
from guesswhat.evaluation.intervals import mean_interval
from guesswhat.report.verdicts import claims_for_programs

PRIMARY = 0.025 / 3
STUDIES = 2000
COLLAPSE = 20  # points, on average


def runs(rng, seeds, collapses, shared=False):
    """Return the scores [studies, methods, seeds] of methods that are all equally good on average.

    A pretraining moves all methods, and each a little in its own way. A run falls short by a skewed amount,
    and collapses with its method's chance.
    """
    shape, chances = (STUDIES, len(collapses), seeds), np.array(collapses)[:, None]
    pretraining_jobs = 1 if shared else seeds
    for_all, for_each = (
        rng.normal(0, 1.5, (STUDIES, count, pretraining_jobs)) for count in (1, len(collapses))
    )
    collapsed = (rng.random(shape) < chances) * rng.uniform(10, 30, shape) - chances * COLLAPSE
    return 88 + for_all + for_each - rng.gamma(2, 1.3, shape) - collapsed


def primary(study, method, gain=4.2):
    return Comparison("", (study[method] - study[0]).tolist(), gain=gain, tail=PRIMARY)


def share_with_a_miss(studies):
    intervals = [[primary(study, method).interval for method in (1, 2, 3)] for study in studies]
    return np.mean([any(not low < 0 < high for _, low, high in of_study) for of_study in intervals])


def test_an_interval_worked_out_from_tables():
    assert mean_interval([1, 2, 3]) == pytest.approx((2, 2 - 2.4841, 2 + 2.4841), abs=1e-4)
    seconds = {"a": [1, 4], "b": [1, 1]}
    assert (
        Evidence({"success": seconds, "seconds": seconds}, {}).time_ratio("a", "b", 1).interval.estimate == 2
    )


@pytest.mark.parametrize(
    ("measure", "other", "limits"),
    [("success", [5, 99], (-100, 100)), ("words", [1, 12], (-12, 12))],
)
def test_no_interval_runs_outside_what_the_measure_can_be(measure, other, limits):
    scores = {"a": [99, 1] if measure == "success" else [12, 1], "b": other}
    evidence = Evidence({"success": scores, measure: scores}, {"words": 12})
    assert evidence.contrast("", measure, {"a": 1, "b": -1}).interval[1:] == limits


def test_each_seed_is_held_against_its_own_supervised_agent():
    scores = {"a": [60, 71, 82], "supervised": [50, 60, 70]}
    assert Evidence({"success": scores}, {}).difference("success", "a", "supervised").values == [10, 11, 12]


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [3, 8, 30])
def test_the_primary_intervals_all_cover_when_every_method_can_collapse(seeds):
    assert 0.01 < share_with_a_miss(runs(np.random.default_rng(0), seeds, [0.05] * 4)) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [8, 30])
def test_when_only_the_tempered_methods_collapse_the_misses_flatter_them(seeds):
    """A study that meets no collapse cannot know of it. docs/report.md gives this limit."""
    studies = runs(np.random.default_rng(0), seeds, [0, 0.1, 0.1, 0.1])
    assert share_with_a_miss(studies) > 0.05
    assert np.mean([primary(study, 1).interval.high < 0 for study in studies]) < PRIMARY


@pytest.mark.slow
def test_many_seeds_of_one_pretraining_mostly_miss_the_truth_about_the_methods():
    assert share_with_a_miss(runs(np.random.default_rng(0), 30, [0.05] * 4, shared=True)) > 0.3


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "least", "most"), [(3, 0, 0.1), (30, 0.68, 0.8)])
def test_it_takes_many_replicates_to_find_the_published_gain_or_to_rule_it_out(seeds, least, most):
    """The differences deviate by 7.2. With 30, the gain is 3.2 standard errors and t is 2.54: 74%."""
    studies = runs(np.random.default_rng(0), seeds, [0.05] * 2)
    none = Counter(primary(study, 1).verdict for study in studies)
    full = Counter(primary(study + np.array([[0], [4.2]]), 1).verdict for study in studies)
    assert least < (none["gain ruled out"] + none["does not hold"]) / STUDIES < most
    assert least < full["holds"] / STUDIES < most
    assert sum(count for verdict, count in full.items() if "ruled out" in verdict) / STUDIES < 2 * PRIMARY


@pytest.mark.slow
@pytest.mark.parametrize("gain", [4.2, None])
def test_the_replicates_that_are_called_for_settle_four_studies_in_five(gain):
    # The deviation is 2.36. With three values its upper 80% limit is 2.117 times that, which is 5.
    pilot = Comparison("", [-0.86, 1.5, 3.86], gain=gain, tail=PRIMARY)
    studies = np.random.default_rng(0).normal(1.5, 5, (STUDIES, pilot.seeds_to_settle)).tolist()
    settled = np.mean([replace(pilot, values=values).verdict != "cannot tell" for values in studies])
    assert 0.77 < settled < (0.97 if gain else 0.83)  # with a gain, there are two ways to a verdict


def test_a_claim_of_several_comparisons_needs_all_to_hold_but_only_one_to_fail():
    def seeds_for(*comparisons):
        [heading, row, *_] = claims_for_programs([Claim("best", Kind.PAPER, "", list(comparisons))])
        return row[heading.index("To settle")]

    far_ahead, just_ahead = Comparison("", [1, 3, 5]), Comparison("", [-1, 1, 3])
    far_behind = Comparison("", [-5, -3, -1])
    assert far_behind.seeds_to_settle == far_ahead.seeds_to_settle < just_ahead.seeds_to_settle
    assert seeds_for(far_ahead, just_ahead) == f"about {just_ahead.seeds_to_settle}"
    assert seeds_for(far_behind, just_ahead) == f"about {far_behind.seeds_to_settle}"


def test_a_settled_comparison_calls_for_no_seeds_and_an_exact_tie_for_no_end_of_them():
    assert Comparison("", [9, 10, 11]).seeds_to_settle is None
    assert Comparison("", [-1, 0, 1]).seeds_to_settle == float("inf")
