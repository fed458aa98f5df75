"""The result with which the report opens names the best method, and says how sure that is."""

from dataclasses import replace

import pytest

from guesswhat.config.settings import ReportSettings, SingleSettings
from guesswhat.report import headline, verdicts
from tests.support.simulated import simulate

HIGHEST = "has the highest success of the paper's methods"
BEFORE_RL = [30.0, 40.0, 50.0]
REINFORCE = [50.0, 60.0, 70.0]


def study_of(folder, **scores):
    return simulate(folder, scores={"supervised": BEFORE_RL, "reinforce": REINFORCE} | scores)


def result_of(study):
    evidence = verdicts.gather(study)
    return headline.result(study, evidence, verdicts.judge_claims(study, evidence))


def with_other_tests(study, **changes_for_dynamic):
    """Give every run its own success in the other tests, and add these changes to Dynamic-TPG's, by seed."""
    runs = study.results.runs
    for index, run in enumerate(runs):
        scores = dict.fromkeys(("sampled_success", "no_repeats_success", "other_oracle_success"), run.success)
        if run.method == "dynamic":
            for measure, changes in changes_for_dynamic.items():
                scores[measure] += changes[run.seed]
        runs[index] = replace(run, **scores)
    return study


# In each case, the differences from REINFORCE have a standard deviation of 1, and 4.303 / sqrt(3) = 2.48.
@pytest.mark.parametrize(
    ("dynamic", "main", "details"),
    [
        (
            [54.0, 65.0, 76.0],
            f"Dynamic-TPG {HIGHEST}, and is better than REINFORCE.",
            "65.00% of the test games, which is 5.00 points more than REINFORCE "
            "(95% confidence interval: 2.52 to 7.48)",
        ),
        (
            [50.0, 61.0, 72.0],
            f"Dynamic-TPG {HIGHEST}, but is not clearly better than REINFORCE.",
            "1.00 points more than REINFORCE (95% confidence interval: -1.48 to 3.48)",
        ),
        (
            [48.0, 59.0, 70.0],
            "REINFORCE has the highest success of the paper's methods.",
            "is not clearly worse: it wins 1.00 points less than REINFORCE",
        ),
        (
            [44.0, 55.0, 66.0],
            "REINFORCE has the highest success of the paper's methods.",
            "is worse: it wins 5.00 points less than REINFORCE "
            "(95% confidence interval of the difference: -7.48 to -2.52)",
        ),
    ],
)
def test_the_best_method_comes_with_its_estimate_and_its_named_interval(tmp_path, dynamic, main, details):
    result = result_of(with_other_tests(study_of(tmp_path, dynamic=dynamic)))
    assert result.main == main
    assert details in result.details
    assert result.further_points == []


@pytest.mark.parametrize(
    ("measure", "condition"),
    [
        ("sampled_success", "sampled play"),
        ("no_repeats_success", "no-repeat"),
        ("other_oracle_success", "second Oracle"),
    ],
)
@pytest.mark.parametrize(
    ("changes", "finding", "figure"),
    [
        ([-4, -4, -4], "is no longer clear", "1.00 points (95% confidence interval: -1.48 to 3.48)"),
        ([-10, -10, -10], "is reversed", "-5.00 points (95% confidence interval: -7.48 to -2.52)"),
        (
            [-2.1, -3, -3.9],
            "is less than half as large",
            "2.00 points (95% confidence interval: 1.75 to 2.25)",
        ),
    ],
)
def test_a_lead_that_vanishes_in_another_test_is_mentioned(
    tmp_path, measure, condition, changes, finding, figure
):
    study = with_other_tests(study_of(tmp_path, dynamic=[54.0, 65.0, 76.0]), **{measure: changes})
    [point] = result_of(study).further_points
    assert (finding in point, condition in point, figure in point) == (True, True, True)


@pytest.mark.parametrize(("plus", "is_mentioned"), [([59.0, 70.0, 81.0], True), ([52.0, 63.0, 74.0], False)])
def test_a_row_that_is_not_from_the_paper_is_mentioned_if_it_is_the_best(tmp_path, plus, is_mentioned):
    study = with_other_tests(study_of(tmp_path, dynamic=[54.0, 65.0, 76.0], plus=plus))
    study.methods["plus"] = SingleSettings(guesser="belief")
    study.settings = ReportSettings(labels={"plus": "Ours"})
    result = result_of(study)
    assert result.main.startswith("Dynamic-TPG has the highest success of the paper's methods")
    mention = (
        "not from the paper, named Ours, has the highest success of all. "
        "It wins 70.00% of the test games, which is 10.00 points more"
    )
    assert [mention in point for point in result.further_points] == ([True] if is_mentioned else [])


def test_a_large_but_uncertain_loss_is_given_with_its_size(tmp_path):
    study = study_of(tmp_path, dynamic=[54.0, 65.0, 76.0], single=[20.0, 62.0, 62.0])
    study.methods["single"] = SingleSettings()
    assert "Single-TPG is not clearly worse: it wins 12.00 points less" in result_of(study).details


def test_a_method_is_not_called_the_papers_best_when_a_better_one_is_hidden(tmp_path):
    study = study_of(tmp_path, dynamic=[54.0, 65.0, 76.0], single=[80.0, 81.0, 82.0])
    study.methods["single"] = SingleSettings()
    study.settings = ReportSettings(methods=["reinforce", "dynamic"])
    assert "the paper's methods that are shown" in result_of(study).main


def test_one_seed_gives_the_range_of_success_and_no_ranking(tmp_path):
    result = result_of(
        simulate(tmp_path, scores={"supervised": [30.0], "reinforce": [60.0], "dynamic": [55.0]})
    )
    assert "win 55.00% to 60.00% of the test games, against 30.00% before RL" in result.main
    assert "may be chance" in result.details
