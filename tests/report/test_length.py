"""A long study shows each method's success by the number of updates, at its best epoch and at its last."""

from dataclasses import replace

import pytest
from scipy import stats

from guesswhat.config.settings import ReportSettings
from guesswhat.report import length, verdicts
from guesswhat.storage.curve import Curve
from tests.support.simulated import numbers, read_rows, simulate, write

UPDATES = [0, 100, 400, 800, 1600, 6400]
SUCCESS = {"reinforce": [60, 50, 55, 58, 70, 75], "dynamic": [60, 54, 62, 68, 40, 25]}


def success(method, seed):
    """Return a run's validation success at each of UPDATES. The seeds differ in Dynamic-TPG alone."""
    return [value + (seed if method == "dynamic" else 0) for value in SUCCESS[method]]


@pytest.fixture
def long_study(tmp_path):
    stored = simulate(tmp_path / "stored")
    for (method, seed), curve in stored.rl.items():
        epochs = [
            curve.epochs[0] | {"epoch": updates // 100, "updates": updates, "valid_success": value}
            for updates, value in zip(UPDATES, success(method, seed), strict=True)
        ]
        stored.rl[method, seed] = replace(curve, epochs=epochs)
    return stored


def test_the_best_so_far_never_is_the_agent_from_before_rl():
    curve = Curve([{"epoch": epoch, "valid_success": value} for epoch, value in enumerate([60, 50, 55, 40])])
    assert length.best_so_far(curve)[1:] == [50, 55, 55]


@pytest.mark.slow
def test_the_table_shows_where_the_order_of_the_methods_changes(long_study, tmp_path):
    write(long_study, ReportSettings(1), tmp_path)
    rows = [row for row in read_rows(tmp_path / "tables/length.csv") if row["Method"] == "Dynamic-TPG"]
    assert [float(row["Updates: all"]) for row in rows] == [100, 400, 1600, 6400]
    assert [float(row["Best epoch so far %"]) for row in rows] == [55, 63, 69, 69]
    assert [float(row["Last epoch %"]) for row in rows] == [55, 63, 41, 26]
    for column, differences in (("Best", [-7, -6, -5]), ("Last", [-50, -49, -48])):
        expected = stats.ttest_1samp(differences, 0).confidence_interval(0.95)
        shown = numbers(rows[-1], f"{column}, minus REINFORCE", "low", "high")
        assert shown == pytest.approx(tuple(expected), abs=0.006)
    assert {"best-by-updates", "last-by-updates"} <= {file.stem for file in (tmp_path / "plots").iterdir()}


def test_the_sentences_name_the_lengths_at_which_a_method_is_better_or_worse(long_study):
    assert length.verdicts_by_length(long_study, verdicts.gather(long_study)) == [
        "After 100 updates, Dynamic-TPG is better than REINFORCE.",
        "After 400 updates, Dynamic-TPG is better than REINFORCE.",
        "After 1,600 updates, no method clearly differs from REINFORCE.",
        "After 6,400 updates, Dynamic-TPG is worse than REINFORCE.",
    ]


def test_the_length_of_a_run_is_given_in_epochs_and_in_updates(long_study):
    assert "has 64 epochs, which is 6,400 updates" in length.full_length_sentence(long_study)


def test_a_method_has_no_row_for_a_length_that_it_did_not_reach(long_study):
    for seed in range(3):
        del long_study.rl["dynamic", seed].epochs[4:]
    table = length.length_table(long_study, verdicts.gather(long_study))
    assert [row[1] for row in table if row[0] == "Dynamic-TPG"] == ["100", "400"]


def test_a_short_study_has_no_such_table_or_plot(report):
    assert "By the length of training" not in (report / "table1.md").read_text()
    assert not (report / "plots/best-by-updates.png").exists()


def test_an_epoch_has_an_update_for_each_batch_of_training_pictures(tmp_path):
    stored = simulate(tmp_path, pictures=(129, 5, 5))  # two batches of 64, and one of 1
    assert stored.rl["reinforce", 0].epochs[0]["updates"] == 3
