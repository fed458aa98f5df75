"""The committed study's report belongs to its committed params, and its verdicts follow from its runs."""

import pandas as pd
import pytest
from scipy import stats

from guesswhat.config.params import load_params
from tests.support.imports import ROOT

DEMO = ROOT / "studies/demo"


def test_the_demo_study_reports_every_planned_run_and_no_other():
    params, runs = load_params(DEMO / "params.yaml"), pd.read_csv(DEMO / "reports/runs.csv")
    planned = [(method, seed) for method in ("supervised", *params.methods) for seed in params.seeds]
    assert sorted(zip(runs.method, runs.seed, strict=True)) == sorted(planned)


@pytest.mark.parametrize("method", ["single", "parallel", "dynamic"])
def test_a_primary_interval_is_that_of_a_paired_t_test_on_the_runs(method):
    success = pd.read_csv(DEMO / "reports/runs.csv").pivot(index="seed", columns="method", values="success")
    claims = pd.read_csv(DEMO / "reports/tables/claims.csv").set_index("Claim")
    reported = claims.loc[[f"{method.title()}-TPG beats REINFORCE"], ["Interval: low", "Interval: high"]]
    expected = stats.ttest_rel(success[method], success["reinforce"]).confidence_interval(1 - 0.05 / 3)
    assert list(reported.iloc[0]) == pytest.approx(list(expected), abs=1e-3)
