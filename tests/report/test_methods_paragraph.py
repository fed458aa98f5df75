"""The paragraph on the methods has the study's settings, its commit, and a reference for each citation."""

import re
import subprocess
from dataclasses import replace

from guesswhat.config.settings import DynamicSettings, OptimizerSettings, QGenSettings, RLSettings
from guesswhat.report import methods_paragraph, verdicts
from guesswhat.report.commit import Commit, present_commit
from guesswhat.report.markup import render
from tests.support.simulated import simulate


def text_of(stored):
    claims = verdicts.judge_claims(stored, verdicts.gather(stored))
    return ". ".join(sentence.text for sentence in methods_paragraph.paragraph(stored, claims))


def test_each_method_is_described_with_the_settings_that_it_trained_with(tmp_path):
    stored = simulate(tmp_path)
    stored.rl_settings = RLSettings(epochs=7, lr=0.02, validate_every=3)
    stored.methods["dynamic"] = DynamicSettings(
        tau_max=1.75, rl=OptimizerSettings(optimizer="adam", lr=0.004)
    )
    stored.model_settings["qgen"] = QGenSettings(hidden_size=77, lr=0.005)
    text = text_of(stored)
    assert re.search(r"trained REINFORCE with SGD for 7 epochs [^.]*rates of 0\.02 for QGen", text)
    assert re.search(r"trained Dynamic-TPG with Adam for 7 epochs [^.]*rates of 0\.004 for QGen", text)
    assert re.search(r"QGen \([^)]*77 hidden units[^.]*learning rate of 0\.005", text)
    for fact in ("rises to 1.75", "every 3 epochs", "with 3 seeds", "torch 9.9", "commit 0123456789ab"):
        assert fact in text
    assert "not committed" not in text
    assert "not committed" in text_of(replace(stored, commit=Commit("abc", has_changes=True)))


def test_the_bibtex_has_exactly_the_works_that_are_cited(report):
    cited = set(re.findall(r"\\cite\{(\w+)\}", (report / "methods.tex").read_text()))
    assert cited == set(re.findall(r"^@\w+\{(\w+),", (report / "methods.bib").read_text(), re.M))
    assert "zhao2018" in cited
    assert "(Zhao and Tresp, 2018)" in (report / "methods.md").read_text()

    every_work = [methods_paragraph.Sentence("", key) for key in methods_paragraph.CITATIONS]
    bibtex = render("methods.bib", {"methods_paragraph": every_work, "written_by_report": ""})
    assert set(re.findall(r"^@\w+\{(\w+),", bibtex, re.M)) == set(methods_paragraph.CITATIONS)


def test_a_commit_counts_as_changed_only_by_its_settings_and_code(tmp_path, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=a", "-c", "user.email=a@localhost"]
        return subprocess.run(
            ["git", *identity, *arguments], check=True, capture_output=True, text=True
        ).stdout

    monkeypatch.chdir(tmp_path)
    git("init")
    assert present_commit() is None
    (tmp_path / "params.yaml").write_text("seeds: [0]\n")
    git("add", ".")
    git("commit", "-m", "first")
    (tmp_path / "notes.md").write_text("not a setting")
    assert present_commit() == (git("rev-parse", "HEAD")[:12], False)
    (tmp_path / "params.yaml").write_text("seeds: [1]\n")
    assert present_commit().has_changes
