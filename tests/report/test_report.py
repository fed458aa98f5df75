"""The whole report on simulated results: its numbers, its marks, and text from the data."""

import re
from dataclasses import replace

import pytest
from matplotlib.figure import Figure

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import (
    DynamicSettings,
    OptimizerSettings,
    PluginSettings,
    ReportSettings,
    SingleSettings,
)
from guesswhat.report import about, verdicts
from guesswhat.report.build import gather_evidence
from guesswhat.report.checks import beyond_table, oracles_table
from guesswhat.report.language import measure_language
from guesswhat.report.marks import changes, marked_title
from guesswhat.report.markup import csv_text, latex_text
from guesswhat.report.plots import Plots
from guesswhat.report.samples import choose_samples
from guesswhat.report.tables import table1, table1_for_programs
from tests.support.simulated import (
    MARKUP,
    numbers,
    read_rows,
    rows_by,
    simulate,
    write,
    write_simulated_report,
)

REAL_PICTURES = (46_794, 9_844, 9_899)


def evidence(stored):
    return gather_evidence(stored, measure_language(stored))


def judged(stored):
    return verdicts.judge_claims(stored, evidence(stored))


def test_table_1_gives_mean_spread_and_interval_and_nothing_published_on_other_data(report):
    table = rows_by("Method", report / "tables/table1.csv")
    assert float(table["Chance"]["Test %: mean"]) == 25
    for method, mean, deviation in (("Supervised", 40, 1), ("REINFORCE", 52, 2)):
        row = table[method]
        assert numbers(row, "Test %", "mean", "sd") == (mean, deviation)
        assert numbers(row, "Sampled %", "mean", "sd") == (mean - 1, deviation)
        others = [float(row[column]) for column in ("Seeds", "Validation %", "Questions", "Entropy")]
        assert others == [3, mean + 1, 7, 1]
        assert (row["Minus REINFORCE"], row["Verdict"]) == ("", "")
    # 4.303 * 2 / sqrt(3) = 4.97
    assert numbers(table["REINFORCE"], "95% interval", "low", "high") == pytest.approx(
        (47.03, 56.97), abs=0.005
    )
    lead = numbers(table["Dynamic-TPG"], "Minus REINFORCE", "estimate", "low", "high")
    assert lead == pytest.approx((20, 18.76, 21.24), abs=0.005)
    assert table["Dynamic-TPG"]["Verdict"] == "better"

    supervised = rows_by("Method", report / "tables/play.csv")["Supervised"]
    plays = "New pictures, greedy", "New pictures, sampled", "New objects, greedy", "New objects, sampled"
    for column, mean in zip(plays, (40, 39, 38, 37), strict=True):
        expected = (mean, 1, mean - 2.48, mean + 2.48)
        assert numbers(supervised, column, "mean", "sd", "low", "high") == pytest.approx(expected, abs=0.005)

    page = (report / "table1.md").read_text()
    for shown in ("52.00 ± 2.00", "18.76 to 21.24", "(claims.md#claim-beats-dynamic)", "| 2.72 |"):
        assert shown in page  # the last is QGen's perplexity, at a loss of 1
    assert r"52.00 $\pm$ 2.00" in (report / "table1.tex").read_text()
    for name in ("table1.md", "table1.tex", "summary.md", "tables/table1.csv"):
        assert not re.search("Published|Strub|69.66", (report / name).read_text())


@pytest.mark.parametrize(
    ("source", "pictures", "games", "last"),
    [
        ("guesswhat", REAL_PICTURES, 23_785, "-17.66"),
        ("guesswhat", REAL_PICTURES, 23_115, "-17.66"),
        ("guesswhat", REAL_PICTURES, 22_856, "1.00"),  # other games on the real pictures
        ("guesswhat", (1_200, 250, 250), 23_785, "1.00"),
        ("coco", REAL_PICTURES, 23_785, "1.00"),
    ],
)
def test_published_figures_are_compared_on_the_real_set_alone(tmp_path, source, pictures, games, last):
    stored, is_real = simulate(tmp_path, source, pictures, games=games), last == "-17.66"
    [row] = [row for row in table1_for_programs(stored, []) if row[0] == "REINFORCE"]
    assert row[-1] == last
    assert ("Published %" in table1(stored, [])[0]) == is_real
    assert ("human" in stored.data) == is_real
    Plots(stored).panels()["epochs"].draw(axes := Figure().subplots())
    drawn = {
        line.get_label(): list(line.get_ydata()) for line in axes.lines if "published" in line.get_label()
    }
    assert drawn == ({"REINFORCE, published": [56.49], "Dynamic-TPG, published": [52.04]} if is_real else {})


@pytest.mark.slow
def test_a_label_describes_the_data_everywhere_and_stays_text(tmp_path):
    stored = simulate(tmp_path / "stored", "guesswhat", label="<i>our</i> $lab_games$ ^")
    write(stored, ReportSettings(1), tmp_path)
    pages = {
        file.name: file.read_text() for kind in ("md", "tex", "html") for file in tmp_path.glob(f"*.{kind}")
    }
    assert len(pages) == 14
    assert [name for name, text in pages.items() if "<i>" in text or "_games" not in text] == []
    assert "people's" not in pages["language.md"]


def test_a_label_does_not_hide_that_games_are_scripted(tmp_path):
    assert simulate(tmp_path, label="My shelf").data == "My shelf (COCO-format pictures, scripted games)"


@pytest.mark.slow
def test_test_pictures_that_training_saw_are_counted_and_not_called_unseen(report, tmp_path):
    stored = simulate(tmp_path / "stored")
    stored.copies.update({"pictures": 4, "across_splits": 7, "test_seen_in_training": 3})
    write(stored, ReportSettings(1), tmp_path)
    for name in ("table1.md", "index.html"):
        clean, copied = ((folder / name).read_text() for folder in (report, tmp_path))
        assert ("never saw" in clean, "never saw" in copied) == (True, False)
        assert "3 of the 5 test pictures" in copied
    assert "7 pictures with a copy" in (tmp_path / "about.md").read_text()


def test_the_report_says_what_it_is(report):
    page = (report / "about.md").read_text()
    for fact in (
        "12ab",
        "an abacus",
        "torch 9.9",
        "| Seeds | 0, 1, 2 |",
        "| rl.epochs | 3 | 80 |",
        "| oracle | 1.5 |",
    ):
        assert fact in page
    left_out, kept = page.split("The data also includes")
    assert "3 crowd boxes" in left_out
    assert "2 huge pictures" in kept
    assert "3 wide boxes" in kept
    assert "| features.weights | w.pth |" in page


def test_the_paper_is_given_no_setting_that_only_its_preset_has(tmp_path):
    stored = simulate(tmp_path)
    stored.differences = [
        ("seeds", [1, 2], [0]),
        ("methods.plus.rl.lr", 0.0003, 0.0001),
        ("methods.single.rl.lr", 0.0003, None),
        ("methods.single.tau", 2, 1.5),
    ]
    papers = [row[-1] for row in about.differences(stored)[1:]]
    assert papers == ["one run of each method", "no such method", "not set", "1.5"]


def test_the_versions_include_that_of_a_pretraining_from_before_an_upgrade(tmp_path):
    stored = simulate(tmp_path)
    stored.timings["oracle"] = replace(stored.timings["oracle"], versions={"torch": "1.0"})
    assert about.versions_used(stored)["torch"] == "1.0 and 9.9"


def test_every_page_and_table_says_that_the_games_are_scripted(report):
    files = [*report.glob("*.md"), *report.glob("*.tex"), *report.glob("*.html"), *report.glob("tables/*")]
    assert len(files) == 35
    silent = {file for file in files if "scripted games" not in file.read_text()}
    # These two have no rows, since no method adds an idea and the runs are short.
    assert {file.name: read_rows(file) for file in silent} == {"beyond.csv": [], "length.csv": []}


def test_the_verdicts_come_from_the_stored_results(report):
    claims = {
        row["Claim"]: (row["Verdict"], row["Interval"]) for row in read_rows(report / "tables/claims.csv")
    }
    # The differences are 20, 20.5 and 19.5, and t is 4.303: 4.303 * 0.5 / sqrt(3) = 1.24.
    assert claims["Dynamic-TPG beats REINFORCE"] == ("holds", "18.76 to 21.24")
    assert "Dynamic-TPG is the best of the paper's methods" in claims  # a row of ours may lie above it
    assert claims["Dynamic-TPG costs no more than REINFORCE"][0] == "does not hold"
    assert "control" not in {row["Kind"] for row in read_rows(report / "tables/claims.csv")}


@pytest.mark.parametrize(
    ("lost", "reading"),
    [
        (1, "the gain carries over"),
        (13, "most of the gain vanishes"),
        (19.9, "cannot tell"),
        (25, "the gain vanishes"),
    ],
)
def test_a_gain_is_read_against_the_other_oracle(tmp_path, lost, reading):
    stored = simulate(tmp_path, lost=lost)
    stored.methods["dynamic"] = DynamicSettings(guesser="belief")
    row = oracles_table(stored, evidence(stored))[-1]
    assert (*row[3:5], row[-1]) == ("REINFORCE", "20.00", reading)


def test_a_method_beyond_the_paper_is_marked_in_table_1_and_in_no_claim_of_the_paper(tmp_path):
    stored = simulate(tmp_path, "guesswhat", REAL_PICTURES, games=23_785)
    stored.methods["dynamic"] = DynamicSettings(guesser="belief")
    assert [(row[0], row[-2]) for row in table1_for_programs(stored, [])[-2:]] == [
        ("REINFORCE", "69.66"),
        ("Dynamic-TPG (not from the paper)", ""),
    ]
    assert [row[0] for row in beyond_table(stored, evidence(stored))[1:]] == [
        "REINFORCE",
        "Dynamic-TPG (not from the paper)",
    ]
    claims = {claim.key: claim for claim in judged(stored)}
    assert (claims["beats-dynamic"].kind, claims["beats-dynamic"].verdict) == ("further", "holds")
    assert [claims[key].verdict for key in ("best", "cost")] == ["cannot tell"] * 2


@pytest.mark.parametrize(
    ("name", "method", "mark", "listed"),
    [
        ("single", SingleSettings(), "", ""),
        ("single", SingleSettings(control_for="dynamic"), "", ""),
        ("single", SingleSettings(tau=2.0), " (own settings)", "tau = 2.0"),
        (
            "single",
            SingleSettings(rl=OptimizerSettings(lr=0.0, epochs=2)),
            " (own settings)",
            "rl.lr = 0.0, rl.epochs = 2",
        ),
        (
            "single",
            SingleSettings(importance_weight=True),
            " (not from the paper)",
            "importance_weight = true",
        ),
        (
            "single",
            PluginSettings("plugins.a:B", arguments={"end": 1}),
            " (not from the paper)",
            "schedule = plugins.a:B, end = 1",
        ),
        ("hot", SingleSettings(tau=2.0), " (not from the paper)", "schedule = single, tau = 2.0"),
    ],
)
def test_a_row_says_how_it_differs_from_the_paper(tmp_path, name, method, mark, listed):
    stored = simulate(tmp_path, scores=dict.fromkeys(("supervised", name, "dynamic"), (50.0,)))
    stored.methods = {name: method, "dynamic": DynamicSettings()}
    assert marked_title(stored, name) == {"single": "Single-TPG"}.get(name, name) + mark
    assert changes(stored, name) == listed


@pytest.mark.slow
def test_a_tuned_method_keeps_its_row_and_its_verdicts(tmp_path):
    stored = simulate(tmp_path / "stored", "guesswhat", REAL_PICTURES, games=23_785)
    stored.methods["dynamic"] = DynamicSettings(rl=OptimizerSettings(lr=0.5))
    write(stored, ReportSettings(samples=1), tmp_path)
    row = read_rows(tmp_path / "tables/table1.csv")[-1]
    assert (row["Method"], row["Published %"], row["differs from the paper"]) == (
        "Dynamic-TPG (own settings)",
        "74.31",
        "rl.lr = 0.5",
    )
    assert row["Verdict"] == "better"
    for page in ("table1.md", "table1.tex", "claims.md", "index.html"):
        assert "rl.lr = 0.5" in (tmp_path / page).read_text()


def test_runs_that_took_turns_tell_nothing_of_cost(tmp_path):
    stored = simulate(tmp_path, alone=False)
    assert [claim.verdict for claim in judged(stored) if claim.key == "cost"] == ["cannot tell"]


def test_language_is_measured_on_as_many_questions_as_the_smallest_corpus_has(tmp_path):
    language = measure_language(simulate(tmp_path))
    assert language.sample_size == 20  # the recorded games have one each, and the agents' six
    assert language.measures["dynamic"][0]["question_diversity"] > 100 * 25 / 120


def test_samples_take_each_outcome_in_turn_and_show_the_same_game_for_all(tmp_path):
    stored = simulate(tmp_path)
    samples = choose_samples(replace(stored, settings=ReportSettings(samples=17)))
    assert [sample.outcome for sample in samples] == ["win", "loss", "disagreement"] * 5 + [
        "disagreement"
    ] * 2
    for sample in samples:
        assert sample.outcome == ("win", "loss", "disagreement", "disagreement")[sample.game // 5]
        firsts = [
            f"{player} {sample.game}?" for player in ("recorded", "supervised 0", "reinforce 0", "dynamic 0")
        ]
        assert [column.dialogue[0][0] for column in sample.columns] == firsts
    games = [
        [s.game for s in choose_samples(replace(stored, settings=ReportSettings(6, seed)))]
        for seed in (0, 0, 1)
    ]
    assert games[0] == games[1] != games[2]


def test_pinned_games_are_shown_in_their_order_and_an_unknown_id_is_refused(tmp_path):
    stored = simulate(tmp_path)
    samples = choose_samples(replace(stored, settings=ReportSettings(samples=1, games=[12, 3, 7])))
    assert [(sample.game, sample.outcome) for sample in samples] == [
        (12, "disagreement"),
        (3, "win"),
        (7, "loss"),
    ]
    with pytest.raises(GuessWhatError, match=r"params.yaml: report.games: 20 is not the id of a test game"):
        choose_samples(replace(stored, settings=ReportSettings(games=[3, 20])))


def test_the_games_that_only_one_of_two_agents_wins_are_counted_and_shown(report):
    [_, row] = read_rows(report / "tables/disagreements.csv")
    assert (row["Agent A"], row["Agent B"]) == ("Dynamic-TPG", "REINFORCE")
    counts = [row[column] for column in ("Both win", "Only A wins", "Only B wins", "Neither wins")]
    assert counts == ["5", "10", "0", "5"]
    assert [int(game) >= 10 for game in row["Games that only A wins"].split(",")] == [True] * 3
    assert row["Games that only B wins"] == ""

    page = (report / "samples.md").read_text()
    [example] = re.findall(r"^### Game (\d+):.* only Dynamic-TPG wins", page, re.M)
    assert int(example) >= 10
    assert page.count(f"Game {example}:") == 1  # it is not one of the other samples, whose pictures differ


def test_each_agents_lost_games_are_split_by_their_cause(report):
    row = rows_by("Method", report / "tables/losses.csv")["REINFORCE"]
    assert list(row.values())[1:4] == ["48.00", "36.00", "12.00"]
    assert list(read_rows(report / "runs.csv")[3].items())[-2:] == [
        ("lost_to_ambiguity", "37.5000"),
        ("lost_by_guesser", "12.5000"),
    ]


def test_text_from_the_data_stays_text(report):
    assert "<script" not in (report / "index.html").read_text()
    markdown = (report / "samples.md").read_text()
    latex = "".join(file.read_text() for file in report.glob("samples/*.tex"))
    for text in (r"\<script\>alert(1)\</script\>", r"a\|b", r"50% \_off\_"):
        assert f"| {text} Yes |" in markdown
        assert f"the target is {text} 1" in markdown
    for text in (r"\textless{}script\textgreater{}", r"a\textbar{}b", r"50\% \_off\_"):
        assert f" {text}" in latex
        assert f"the target is {text}" in latex
    assert r"\input" not in latex
    table = read_rows(report / "tables/samples.csv")
    assert {"'=1+1", "a|b", MARKUP[0]} < {row["question"] for row in table}
    assert not [cell for row in table for cell in row.values() if cell.startswith("=")]


def test_a_formula_is_defused_and_a_negative_number_is_not():
    assert [csv_text(text) for text in ("-1.5", "-1+A1", "@x", " +1")] == ["-1.5", "'-1+A1", "'@x", "' +1"]
    assert latex_text("\\{}\n^~") == r"\textbackslash{}\{\} \textasciicircum{}\textasciitilde{}"


@pytest.mark.slow
def test_the_report_has_the_same_bytes_twice(report, tmp_path):
    def content(folder):
        files = (file for file in folder.rglob("*.*") if "stored" not in file.relative_to(folder).parts)
        return {file.relative_to(folder): file.read_bytes() for file in files}

    assert content(write_simulated_report(tmp_path)) == content(report)
