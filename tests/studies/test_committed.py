"""Each committed study's runs belong to its committed params, and its verdicts follow from its runs."""

import pandas as pd
import pytest
from scipy import stats

from guesswhat.config.params import load_params
from guesswhat.config.titles import title
from tests.support.imports import ROOT

STUDIES = ROOT / "studies"
TPGS = ["single", "parallel", "dynamic"]
PRIMARY = {"demo": TPGS, "rehearsal": [*TPGS, "single-weighted"]}


@pytest.mark.parametrize("file", sorted(STUDIES.rglob("params.yaml")), ids=lambda file: file.parent.name)
def test_a_study_reports_every_planned_run_and_no_other(file):
    params, runs = load_params(file), pd.read_csv(next(file.parent.rglob("runs.csv")))
    planned = [
        (method, seed)
        for method in ("supervised", *params.methods, *params.questioners)
        for seed in params.seeds
    ]
    assert sorted(zip(runs.method, runs.seed, strict=True)) == sorted(planned)


@pytest.mark.parametrize("study", PRIMARY)
def test_the_primary_intervals_are_those_of_paired_t_tests_on_the_runs(study):
    reports = STUDIES / study / "reports"
    success = pd.read_csv(reports / "runs.csv").pivot(index="seed", columns="method", values="success")
    claims = pd.read_csv(reports / "tables/claims.csv").set_index("Claim")
    level = 1 - 0.05 / len(PRIMARY[study])
    for method in PRIMARY[study]:
        reported = claims.loc[[f"{title(method)} beats REINFORCE"], ["Interval: low", "Interval: high"]]
        expected = stats.ttest_rel(success[method], success["reinforce"]).confidence_interval(level)
        assert list(reported.iloc[0]) == pytest.approx(list(expected), abs=1e-3)
