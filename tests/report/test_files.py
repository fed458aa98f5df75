"""The report deletes all of its own files, and never one of the user's."""

import shutil
from dataclasses import replace

import pytest

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import ReportSettings
from guesswhat.report.files import delete_report, refuse_users_files
from tests.support.imports import ROOT
from tests.support.simulated import simulate, write


def files_in(folder):
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def reports(tmp_path):
    """A copy of the committed report."""
    return shutil.copytree(ROOT / "reports", tmp_path / "reports")


@pytest.mark.slow
def test_every_file_that_a_report_can_have_is_known_as_its_own(tmp_path):
    stored = simulate(tmp_path / "stored")
    stored.results.runs[:] = [replace(run, at_noise=[[0.1, 30.0]]) for run in stored.results.runs]
    for curve in stored.rl.values():
        curve.epochs[0]["valid_reward"] = 0.5
    write(stored, ReportSettings(samples=2), tmp_path / "reports")
    assert {"plots/noise.pdf", "plots/reward.png", "private/samples.md"} < files_in(tmp_path / "reports")
    refuse_users_files(tmp_path / "reports")
    delete_report(tmp_path / "reports")
    assert files_in(tmp_path / "reports") == set()


@pytest.mark.parametrize(
    "name",
    [
        "plots/mine.png",
        "plots/epochs.svg",
        "plots/old/epochs.png",
        "tables/table1 (copy).csv",
        "curves/mine.csv",
        "samples/2024.jpg",
        "samples/1.tex",
        "private/notes.md",
        "private/samples/000000000139.jpg",
    ],
)
def test_a_users_file_is_named_and_never_deleted(reports, name):
    (reports / name).parent.mkdir(parents=True, exist_ok=True)
    (reports / name).write_text("mine")
    with pytest.raises(GuessWhatError) as refusal:
        refuse_users_files(reports)
    assert str(refusal.value).splitlines()[:-1] == [f"{reports / name}: is not a file of the report"]
    delete_report(reports)
    assert (reports / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["methods.md", "methods.tex", "methods.bib"])
def test_a_users_own_text_on_the_methods_is_not_overwritten(reports, name):
    (reports / name).write_text("mine")
    with pytest.raises(GuessWhatError, match=f"{name}: is not a file of the report"):
        refuse_users_files(reports)


def test_what_a_kill_an_older_report_or_a_file_manager_leaves_is_not_refused(reports):
    tables = sorted(reports.glob("samples/*.tex"))
    tables[0].unlink()  # an earlier release wrote only the picture
    (reports / "samples/7.tex").write_text("\\label{tab:game-7}")  # the sample of a run that git has undone
    for name in ("samples/7.jpg", "samples/8.tex.tmp", "plots/epochs.png.tmp", "plots/.DS_Store"):
        (reports / name).touch()
    refuse_users_files(reports)
    delete_report(reports)
    assert files_in(reports) == {"metrics.json", "origin.json", "plots/.DS_Store"}
