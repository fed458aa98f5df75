"""Each committed study's runs belong to its committed params, and its verdicts follow from its runs."""

import re
import shutil
from collections import defaultdict

import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from guesswhat.cli import main
from guesswhat.config.params import load_params
from guesswhat.config.titles import title
from guesswhat.report import verdicts
from guesswhat.report.saved_study import load_study
from tests.support.imports import ROOT

STUDIES = ROOT / "studies"
TPGS = ["single", "parallel", "dynamic"]
PRIMARY = {"demo": TPGS, "rehearsal": [*TPGS, "single-weighted"], "tuned": TPGS}
SUMMARIZED = ["demo", "rehearsal", "rewards", "photos", "tuned"]


def summarize(*arguments):
    return CliRunner().invoke(main, ["summarize", *map(str, arguments)])


@pytest.mark.parametrize(
    "file", sorted(STUDIES.rglob("runs.csv")), ids=lambda file: str(file.relative_to(STUDIES))
)
def test_a_study_reports_every_planned_run_and_no_other(file):
    folder = file.parents[file.parent.name == "reports"]
    params, runs = load_params(folder / "params.yaml"), pd.read_csv(file)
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
    summary, level = (reports / "summary.md").read_text(), 1 - 0.05 / len(PRIMARY[study])
    for method in PRIMARY[study]:
        reported = re.search(rf"^\| {title(method)} .*?\| (\S+) to (\S+) \(([\d.]+)%\)", summary, re.M)
        expected = stats.ttest_rel(success[method], success["reinforce"]).confidence_interval(level)
        assert [*map(float, reported.groups())] == pytest.approx(
            [*expected, round(100 * level, 1)], abs=0.006
        )


@pytest.mark.parametrize(
    ("name", "method", "control", "unequal_keys"),
    [
        ("demo", "parallel", "reinforce-twice", ["taus"]),
        ("tuned", "parallel", "reinforce-twice", ["taus", "rl.lr"]),
        ("rehearsal", "plus", "reinforce-matched", ["guesser", "decoding.no_repeats", "decoding.stop_at"]),
    ],
)
def test_a_controls_interval_is_that_of_a_paired_t_test_tuned_or_not(name, method, control, unequal_keys):
    study = load_study(STUDIES / name)
    claims = {claim.key: claim for claim in verdicts.judge_claims(study, verdicts.gather(study))}
    claim = claims[f"control-{control}"]
    runs = pd.read_csv(STUDIES / name / "reports/runs.csv")
    success = runs.pivot(index="seed", columns="method", values="success")
    expected = stats.ttest_rel(success[method], success[control]).confidence_interval(0.95)
    assert claim.comparisons[0].interval[1:] == pytest.approx(tuple(expected))
    assert claim.control.unequal_keys == unequal_keys


@pytest.mark.parametrize("name", SUMMARIZED)
def test_a_difference_has_the_same_interval_in_every_claim(name):
    study = load_study(STUDIES / name)
    intervals = defaultdict(set)
    for claim in verdicts.measured_claims(verdicts.judge_claims(study, verdicts.gather(study))):
        for comparison in claim.comparisons:
            intervals[comparison.description].add(comparison.interval)
    assert {len(found) for found in intervals.values()} == {1}


@pytest.mark.slow
@pytest.mark.parametrize("study", SUMMARIZED)
def test_the_committed_summary_is_what_the_command_makes_from_the_runs(study, tmp_path):
    copy = shutil.copytree(
        STUDIES / study, tmp_path / study, ignore=shutil.ignore_patterns("summary.md", "plots")
    )
    assert summarize(copy).exit_code == 0
    summary = (copy / "reports/summary.md").read_text()
    assert summary == (STUDIES / study / "reports/summary.md").read_text()
    assert (copy / "reports/plots/differences.png").exists()
    assert set(re.findall(r"\(#(.*?)\)", summary)) <= set(re.findall(r'<a id="(.*?)"', summary))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("params.yaml", "[1, 2,", "[99, 2,", r"runs.csv: is not of .*params.yaml; only one .* the seed 1"),
        ("reports/runs.csv", "supervised,2,", "supervised,1,", "runs.csv, line 3: repeats an earlier row"),
        ("reports/runs.csv", "2700,69.8148", "2700,", "runs.csv, line 2: lacks success"),
        ("reports/runs.csv", "69.8148", "high", "runs.csv: cannot be read .*high"),
        ("reports/curves/rl.csv", "method,", "entry,", "rl.csv: cannot be read .*method"),
    ],
)
def test_runs_that_do_not_fit_are_refused_and_the_summary_is_kept(tmp_path, file, old, new, message):
    copy = shutil.copytree(STUDIES / "demo", tmp_path / "demo")
    (copy / file).write_text((copy / file).read_text().replace(old, new, 1))
    assert re.search(message, summarize(copy).output)
    assert (copy / "reports/summary.md").read_text() == (STUDIES / "demo/reports/summary.md").read_text()


def test_a_projects_own_summary_is_not_overwritten(tmp_path):
    (tmp_path / "dvc.yaml").touch()
    assert "is a project" in summarize(tmp_path).output


@pytest.mark.slow
def test_several_studies_share_one_figure(tmp_path):
    assert (
        summarize(STUDIES / "demo", STUDIES / "rehearsal", "--together", tmp_path / "all.png").exit_code == 0
    )
    assert (tmp_path / "all.png").read_bytes().startswith(b"\x89PNG")
    assert "has no TPG" in summarize(STUDIES / "photos", "--together", tmp_path / "none.png").output
