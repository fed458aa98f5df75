"""The report's answer: its first sentences, the scope of its verdicts, and its files for a paper."""

import re
import shutil
from dataclasses import replace

import pytest

from guesswhat.config.settings import (
    ComparisonSettings,
    DynamicSettings,
    OptimizerSettings,
    ParallelSettings,
    QuestionerSettings,
    ReportSettings,
    SingleSettings,
)
from guesswhat.report import breakdown
from guesswhat.report.cells import spread, with_bounds, with_numbers
from guesswhat.storage.curve import Curve
from tests.support.simulated import numbers, read_rows, rows_by, simulate, write

REPLICATES = {
    "supervised": [30.0, 40.0, 50.0],
    "reinforce": [50.0, 60.0, 70.0],
    "dynamic": [50.1, 59.8, 70.1],
    "again": [51.0, 66.0, 70.5],
    "thrice": [52.0, 61.0, 69.0],
    "plus": [80.0, 90.5, 99.5],
    "tuned": [55.0, 65.0, 75.0],
    "longer": [60.0, 71.0, 79.0],
    "frozen": [32.0, 41.0, 53.0],
}


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    folder, tuning = tmp_path_factory.mktemp("study"), OptimizerSettings(lr=0.5)
    stored = simulate(folder / "stored", scores=REPLICATES)
    stored.methods.update(
        again=SingleSettings(tau=1, reseed=1),
        thrice=SingleSettings(tau=1, reseed=2),
        plus=SingleSettings(tau=1, guesser="belief", rl=tuning),
        tuned=SingleSettings(tau=1, rl=OptimizerSettings(lr=0.25), control_for="plus"),
        longer=SingleSettings(tau=1, rl=OptimizerSettings(lr=0.5, epochs=160), control_for="plus"),
        frozen=SingleSettings(tau=1, freeze="qgen", control_for="reinforce"),
    )
    stored.results.runs[7] = replace(stored.results.runs[7], sampled_success=75.0)  # Dynamic's second
    stored.rl.update(
        {
            ("plus", seed): Curve([{"epoch": 1, "updates": 1, "games": 500, "valid_success": 99}])
            for seed in range(3)
        }
    )
    settings = ReportSettings(
        1, recorded=False, publish=True, comparisons=[ComparisonSettings("plus", "dynamic", gain=40)]
    )
    write(stored, settings, folder)
    return folder


@pytest.mark.slow
def test_the_summary_gives_the_verdict_and_says_where_sampled_play_differs(study):
    [primary] = [row for row in read_rows(study / "tables/claims.csv") if row["Kind"] == "primary"]
    # The differences are 0.1, -0.2 and 0.1: 4.303 * 0.173 / sqrt(3) = 0.43.
    assert numbers(primary, "Interval", "low", "high") == pytest.approx((-0.43, 0.43), abs=0.005)
    assert (primary["Sampled verdict"], primary["Sampled estimate"]) == ("cannot tell", "5.40")
    assert float(primary["Sampled to settle: seeds"]) > 3
    summary = (study / "summary.md").read_text()
    assert re.search(r"\(95% confidence interval[a-z ]*: -0.43 to 0.43\)", summary)
    assert "| -0.43 to 0.43 (95%) |" in summary
    assert "In sampled play, Dynamic-TPG shows no clear difference" in summary


@pytest.mark.slow
def test_table_1_and_the_claims_give_the_same_intervals_and_verdicts(study):
    table, claims = (
        rows_by("Method", study / "tables/table1.csv"),
        rows_by("Claim", study / "tables/claims.csv"),
    )
    for name, row in list(table.items())[3:]:
        claim = claims[f"{name.partition(' (')[0]} beats REINFORCE"]
        for end in ("low", "high"):
            assert row[f"Minus REINFORCE: {end}"] == claim[f"Interval: {end}"]
        low, high = (float(claim[f"Interval: {end}"] or "nan") for end in ("low", "high"))
        assert row["Verdict"] == ("better" if low > 0 else "worse" if high < 0 else "no clear difference")
    assert {row["Verdict"] for row in table.values()} == {"", "better", "worse", "no clear difference"}
    assert claims["Dynamic-TPG beats REINFORCE"]["Verdict"] == "published gain of 4.65 ruled out"
    assert claims["plus beats Dynamic-TPG"]["Verdict"] == "holds, but gain of 40.00 ruled out"


@pytest.mark.slow
def test_a_method_beyond_the_paper_has_a_row_for_each_control_with_what_differs(study):
    table = read_rows(study / "tables/beyond.csv")
    assert [row["Method"].split()[0] for row in table] == ["REINFORCE", "tuned", "longer", "plus", "plus"]
    assert [
        (row["Control"], float(row["Minus the control: estimate"]), row["Differs from it in"])
        for row in table[3:]
    ] == [
        ("tuned", 25, "guesser, rl.lr"),
        ("longer", 20, "guesser, rl.epochs"),
    ]
    assert (table[-1]["Guesser is taught the target"], table[-1]["Training games"]) == ("yes", "500")


@pytest.mark.slow
def test_each_control_has_a_verdict_and_claims_as_many_games_only_if_it_has_them(study):
    claims = [row for row in read_rows(study / "tables/claims.csv") if row["Kind"] == "control"]
    assert [(row["Verdict"], row["Estimate"], row["Differences from the control"]) for row in claims] == [
        ("holds", "25.00", "guesser, rl.lr"),
        ("holds", "20.00", "guesser, rl.epochs"),
        ("holds", "8.00", "freeze"),  # half of REINFORCE's 20 points, minus the Guesser's 2
    ]
    assert ["as many games" in row["Claim"] for row in claims] == [True, False, False]
    summary = (study / "summary.md").read_text()
    agents = dict(re.findall(r"^- \*\*(.*?)\*\* (.*)", summary, re.M))
    assert ["as many games" in agents[name] for name in ("tuned", "longer")] == [True, False]
    assert re.search(r"gains 2\.00 .* gains 20\.00", (study / "claims.md").read_text())


@pytest.mark.slow
def test_every_page_with_a_controls_verdict_says_what_else_differs(study):
    for page in ("summary.md", "claims.md", "index.html"):
        text = (study / page).read_text()
        assert re.search(r"rl\.lr\D+0\.5\D+0\.25", text), page
        assert re.search(r"rl\.epochs\D+80\D+160", text), page
    assert "rl.epochs" in (study / "claims.tex").read_text()


@pytest.mark.slow
def test_no_repeat_decoding_has_its_table(study):
    plus = rows_by("Method", study / "tables/repeats.csv")["plus (not from the paper)"]
    assert float(plus["Minus REINFORCE, with no repeats: estimate"]) == 15


@pytest.mark.slow
def test_recorded_questions_can_be_left_out(study, report):
    def files_with_one(folder):
        files = [*folder.glob("*.*"), *folder.glob("tables/*")]
        return {file.name for file in files if re.search(rb"recorded \d+\?", file.read_bytes())}

    assert files_with_one(report) == {"index.html", "samples.md", "samples.tex", "samples.csv"}
    assert files_with_one(study) == set()


def test_every_plot_has_a_pdf_with_a_caption(report):
    latex, plots = (report / "figures.tex").read_text(), list(report.glob("plots/*.png"))
    assert latex.count(r"\caption") == len(plots) == 13
    for plot in plots:
        assert plot.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert f"plots/{plot.stem}.pdf" in latex


def test_each_number_of_a_cell_gets_a_column():
    table = [["a", "b"], ["x", with_bounds(-1, -3, 1)], [spread([1, 3]), ""]]
    assert with_numbers(table) == [
        ["a", "b", "a: mean", "a: sd", "b: estimate", "b: low", "b: high"],
        ["x", "-1.00 (95% CI -3.00 to 1.00)", "", "", "-1.0000", "-3.0000", "1.0000"],
        ["2.00 ± 1.41", "", "2.0000", "1.4142", "", "", ""],
    ]


def test_success_is_broken_down_by_the_target(tmp_path):
    """REINFORCE wins games 0 to 4, and Dynamic also 10 to 19."""
    stored = simulate(tmp_path)
    for number, game in enumerate(stored.test):
        width, height = game.picture.size
        side, x = (0.1, 0) if number < 5 else (0.2, 0.4) if number < 15 else (0.3, 0.7)
        box = x * width, 0, side * width, side * height
        game.objects[game.target] = game.objects[game.target]._replace(bbox=box, category="ab"[number < 5])
    for run in stored.results.runs:
        run.after_questions[:] = range(10, 90, 10)
    found = {
        name: [[row[0], row[1], *row[-2:]] for row in table[1:]]
        for name, table in breakdown.tables(stored).items()
    }
    assert found["Category"] == [["a", "15", "0.00", "66.67"], ["b", "5", "100.00", "100.00"]]
    thirds = [["5", "100.00", "100.00"], ["10", "0.00", "50.00"], ["5", "0.00", "100.00"]]
    assert [row[1:] for row in found["Size"]] == [row[1:] for row in found["Position"][:3]] == thirds
    assert [row[0] for row in found["Position"]] == ["left", "centre", "right", "top"]
    assert found["Questions"] == [["5", "20", "50.00", "50.00"], ["8", "20", "80.00", "80.00"]]


@pytest.mark.slow
def test_by_default_other_pictures_and_recorded_dialogues_are_only_in_the_private_folder(tmp_path):
    write(simulate(tmp_path / "stored"), ReportSettings(2), folder := tmp_path / "report")
    files = [file for file in folder.rglob("*") if file.is_file()]
    with_data = {
        file
        for file in files
        if file.suffix == ".jpg" or re.search(rb"recorded \d+\?|image/jpeg", file.read_bytes())
    }
    assert folder / "private/index.html" in with_data
    assert len(with_data) == 9  # two pictures with dialogues, an example's picture, three pages and a table
    assert {file.relative_to(folder).parts[0] for file in with_data} == {"private"}

    # The public pages, which git keeps, say what they lack, and point to nothing in the private folder.
    shutil.rmtree(folder / "private")
    for page in ("index.html", "samples.md"):
        assert "neither the games" in (folder / page).read_text()
        assert "private/" not in (folder / page).read_text()
    targets = re.findall(r"\]\(([^)#]+)", "".join(page.read_text() for page in folder.glob("*.md")))
    assert len(targets) > 20
    assert [target for target in targets if not (folder / target).exists()] == []


@pytest.mark.slow
def test_without_tempering_the_rows_are_called_reruns_and_get_no_verdict(tmp_path):
    scores = {"supervised": [30.0, 31.0, 32.0], "reinforce": [50.0, 51.0, 52.0], "plus": [80.0, 81.1, 82.0]}
    scores |= {
        name: [70.0, 71.2, 72.1] for name in ("single", "parallel", "dynamic")
    }  # a gain that would hold
    stored = replace(simulate(tmp_path / "stored", scores=scores), tempering=False)
    stored.methods.update(
        single=SingleSettings(reseed=1),
        parallel=ParallelSettings(taus=[1.0], guesser_steps=2, reseed=2),
        dynamic=DynamicSettings(reseed=3),
        plus=SingleSettings(guesser="belief"),
    )
    declared = [ComparisonSettings("dynamic", "single", primary=True)]
    write(stored, ReportSettings(1, comparisons=declared), tmp_path)
    for page in ("summary.md", "table1.md", "claims.md", "table1.tex", "index.html"):
        assert "reruns of one method" in (tmp_path / page).read_text()
    verdicts = {
        name: row["Verdict"] for name, row in rows_by("Method", tmp_path / "tables/table1.csv").items()
    }
    assert {name: verdict for name, verdict in verdicts.items() if verdict} == {
        **{
            f"{name}-TPG (rerun of REINFORCE)": "no verdict: a rerun"
            for name in ("Single", "Parallel", "Dynamic")
        },
        "plus (not from the paper)": "better",
    }
    assert [claim for claim in rows_by("Claim", tmp_path / "tables/claims.csv") if "TPG" in claim] == []
    assert "2 updates of the Guesser for each batch" in (tmp_path / "summary.md").read_text()
    assert "5.81" not in (tmp_path / "table1.md").read_text()


@pytest.mark.slow
def test_without_tempering_a_row_that_differs_in_more_than_temperature_is_no_rerun(tmp_path):
    scores = {"supervised": [30.0, 31.0, 32.0], "reinforce": [50.0, 51.0, 52.0]}
    scores |= {name: [70.0, 71.2, 72.1] for name in ("single", "parallel", "dynamic")}
    stored = replace(simulate(tmp_path / "stored", scores=scores), tempering=False)
    stored.methods.update(single=SingleSettings(rl=OptimizerSettings(lr=0.1)), parallel=ParallelSettings())
    write(stored, ReportSettings(1), tmp_path)
    table = rows_by("Method", tmp_path / "tables/table1.csv")
    assert {name: row["Verdict"] for name, row in table.items() if "TPG" in name} == {
        "Single-TPG (not tempered)": "better",
        "Parallel-TPG (not tempered)": "better",
        "Dynamic-TPG (rerun of REINFORCE)": "no verdict: a rerun",
    }
    [note] = re.findall(r"rl\.tempering is false.*", (tmp_path / "summary.md").read_text())
    assert re.findall(r"\w+-TPG", note.partition("reruns")[0]) == ["Dynamic-TPG"]
    assert "primary" not in {row["Kind"] for row in read_rows(tmp_path / "tables/claims.csv")}


@pytest.mark.slow
def test_questions_noise_and_a_questioner_are_judged_and_shown(tmp_path):
    scores = {name: REPLICATES[name] for name in ("supervised", "reinforce", "dynamic")}
    stored = simulate(tmp_path / "stored", scores=scores | {"mine": [20.0, 31.0, 39.0]})
    asked = [3, 3, 3, 8, 7, 7.5, 4, 3.2, 3.3, 2, 2, 2]
    stored = replace(stored, questioners={"mine": QuestionerSettings("plugins.mine:ask", arguments={"k": 2})})
    stored.results.runs[:] = [
        replace(run, questions=count, after_questions=[10.0] * 8, at_noise=[[0.2, run.success - 10]])
        for run, count in zip(stored.results.runs, asked, strict=True)
    ]
    for seed in range(3):
        del stored.rl["mine", seed], stored.rl_timings["mine", seed]
    declared = [
        ComparisonSettings("dynamic", measure="questions", within=1, primary=True),
        ComparisonSettings("mine", measure="questions", within=1),
        ComparisonSettings("mine", "supervised", measure="questions"),
        ComparisonSettings("reinforce", "dynamic", measure="questions"),
    ]
    write(stored, ReportSettings(1, comparisons=declared), tmp_path)

    claims, table1 = (
        rows_by("Claim", tmp_path / "tables/claims.csv"),
        rows_by("Method", tmp_path / "tables/table1.csv"),
    )
    as_good = "is as good as REINFORCE, to within 1 points, with fewer questions"
    assert claims[f"Dynamic-TPG {as_good}"]["Verdict"] == "holds"
    assert f"Dynamic-TPG {as_good}" in (tmp_path / "summary.md").read_text().partition("## Table 1")[0]
    assert claims[f"mine {as_good}"]["Verdict"] == "does not hold"
    assert claims["mine asks fewer questions than Supervised"]["Interval"] == "the seeds do not differ"
    # The differences are -4, -3.8 and -4.2: 4.303 * 0.2 / sqrt(3) = 0.50.
    fewer = claims["REINFORCE asks fewer questions than Dynamic-TPG"]
    assert numbers(fewer, "Interval", "low", "high") == pytest.approx((-4.5, -3.5), abs=0.005)
    assert claims["Dynamic-TPG beats REINFORCE"]["Level %"] == "97.5"
    assert table1["REINFORCE"]["Questions, 95% interval"] == "6.26 to 8.00"
    mine = table1["mine (not from the paper)"]
    assert (mine["Verdict"], mine["differs from the paper"]) == (
        "worse",
        "ask = plugins.mine:ask, k = 2",
    )
    noise = rows_by("Method", tmp_path / "tables/noise.csv")["REINFORCE"]
    assert (noise["Noise 0: mean"], noise["Noise 0.2: mean"]) == ("60.0000", "50.0000")
    assert (tmp_path / "plots/noise.png").exists()


@pytest.mark.slow
def test_a_gain_is_called_published_only_where_it_is(tmp_path):
    near = {name: [50.2, 59.7, 70.1] for name in ("single", "parallel", "dynamic", "twice")}
    stored = simulate(
        tmp_path / "stored",
        scores={name: REPLICATES[name] for name in ("supervised", "reinforce")}
        | near
        | {"twice": [50.0, 60.1, 69.9]},
    )
    stored.methods.update(
        single=SingleSettings(),
        parallel=ParallelSettings(),
        twice=ParallelSettings(taus=[1, 1], control_for="parallel"),
    )
    write(stored, ReportSettings(1), tmp_path)
    found = {
        claim: row["Verdict"]
        for claim, row in rows_by("Claim", tmp_path / "tables/claims.csv").items()
        if " beats R" in claim
    }
    assert found == {
        "Single-TPG beats REINFORCE": "gain of 4.20 ruled out",  # its published gain is 0.10
        "Parallel-TPG beats REINFORCE": "published gain of 4.20 ruled out",
        "Dynamic-TPG beats REINFORCE": "published gain of 4.65 ruled out",
        "twice beats REINFORCE": "gain of 4.20 ruled out",
        "Our control: Parallel-TPG beats REINFORCE given as many games": "gain of 4.20 ruled out",
    }
    reported = re.findall(
        r"reports that (\S+) wins (\S+) .*? is (not )?ruled out", (tmp_path / "summary.md").read_text()
    )
    assert sorted(reported) == [("Dynamic-TPG", "4.65", ""), ("Parallel-TPG", "4.20", "")]


@pytest.mark.slow
def test_with_one_seed_no_page_speaks_of_intervals_means_or_gains_to_rule_out(tmp_path):
    scores = {"supervised": [30.0], "reinforce": [60.0], "dynamic": [55.0], "plus": [70.0], "twice": [61.0]}
    stored = simulate(tmp_path / "stored", scores=scores)
    stored.methods.update(plus=SingleSettings(guesser="belief"), twice=ParallelSettings(control_for="plus"))
    write(stored, ReportSettings(1), tmp_path)
    assert "`guesswhat preset --seeds 8 && guesswhat run`" in (tmp_path / "summary.md").read_text()

    pages = [*tmp_path.rglob("*.md"), *tmp_path.rglob("*.tex"), *tmp_path.rglob("*.html")]
    statistics = r"cannot tell|clear difference|interval|\bCI\b|means? over"
    statistics += r"|ruled out|gain to rule out|\d seeds|first seed"
    found = {}
    for page in pages:
        text = re.sub(r'"data:[^"]*"|<style>.*</style>', "", page.read_text(), flags=re.S)
        found[page.name] = re.findall(f".{{0,30}}(?:{statistics})", text)
    assert {name: phrases for name, phrases in found.items() if phrases} == {}
