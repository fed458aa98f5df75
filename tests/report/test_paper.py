"""What goes into a paper: the names, the choice of rows, and the LaTeX."""

import re
import shutil
import subprocess

import pytest
from matplotlib.figure import Figure

from guesswhat.config.settings import ParallelSettings, ReportSettings, SingleSettings
from guesswhat.report.figures import save
from guesswhat.report.markup import latex_text
from guesswhat.report.plots import Plots
from tests.support.simulated import read_rows, simulate, write

pytestmark = pytest.mark.slow

SCORES = {
    "supervised": [30.0, 40.0, 50.0],
    "reinforce": [50.0, 60.0, 70.0],
    "single": [51.0, 59.0, 70.5],
    "dynamic": [50.1, 59.8, 70.1],
    "plus": [80.0, 90.5, 99.5],
    "twice": [55.0, 65.5, 75.0],
    "frozen": [31.0, 40.0, 51.0],
}
LABELS = {"plus": "Ours & $\\alpha^$", "reinforce": "Plain <PG>", "dynamic": "Dyn"}


def crowded(folder):
    stored = simulate(folder, scores=SCORES)
    stored.methods.update(
        single=SingleSettings(),
        plus=SingleSettings(tau=1, guesser="belief"),
        twice=ParallelSettings(taus=[1, 1], control_for="plus"),
        frozen=SingleSettings(tau=1, freeze="qgen", control_for="reinforce"),
    )
    return stored


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    settings = ReportSettings(2, publish=True, labels=LABELS, methods=["plus", "dynamic", "reinforce"])
    write(crowded(folder / "stored"), settings, folder)
    return folder


def test_a_label_is_the_entrys_name_everywhere_and_keeps_only_a_small_mark(paper):
    files = [*paper.glob("*.md"), *paper.glob("*.tex"), *paper.glob("tables/*"), *paper.glob("samples/*.tex")]
    texts = {file.name: file.read_text() for file in files}
    texts["index.html"] = re.sub(
        r'"data:[^"]*"|<style>.*</style>', "", (paper / "index.html").read_text(), flags=re.S
    )
    old = r"REINFORCE|Dynamic-TPG|\(not from the paper\)"
    assert {
        name: found for name, text in texts.items() if (found := re.findall(f".{{0,30}}(?:{old})", text))
    } == {}
    assert "Plain &lt;PG&gt;" in texts["index.html"]
    assert re.findall(r"^\| (\w+).*\N{DAGGER} \|", texts["summary.md"], re.M) == ["Ours"]
    assert r"$\dagger$ Not from the paper" in texts["table1.tex"]
    assert [name for name, text in texts.items() if "<PG>" in text and not name.endswith(".csv")] == []


def test_chosen_rows_come_in_their_order_and_change_no_interval(paper):
    rows = read_rows(paper / "tables/table1.csv")
    assert [row["Method"] for row in rows] == ["Chance", LABELS["plus"], "Dyn", "Plain <PG>"]
    primary = [row for row in read_rows(paper / "tables/claims.csv") if row["Kind"] == "primary"]
    assert [row["Level %"] for row in primary] == ["97.5"]  # the hidden Single-TPG still shares the error
    assert {row["method"] for row in read_rows(paper / "runs.csv")} == set(SCORES)
    assert len({row["player"] for row in read_rows(paper / "tables/samples.csv")}) == 1 + 3


def test_curves_follow_the_choice_and_in_a_crowd_the_papers_methods_lie_on_top(tmp_path):
    def lines():
        Plots(stored).panels()["epochs"].draw(axes := Figure().subplots())
        return {line.get_label(): line for line in axes.lines}, len(axes.collections)

    stored = crowded(tmp_path)
    drawn, bands = lines()
    assert drawn["twice"].get_zorder() < drawn["REINFORCE"].get_zorder()
    assert drawn["twice"].get_linewidth() < drawn["REINFORCE"].get_linewidth() / 2
    assert bands == 3
    stored.settings = ReportSettings(methods=["twice", "reinforce"], labels={"twice": "Twice"})
    assert list(lines()[0]) == ["Twice", "REINFORCE"]


def test_greek_letters_reach_the_page_the_plots_and_the_latex(tmp_path, monkeypatch):
    legends = []
    legend = Figure.legend
    monkeypatch.setattr(
        Figure, "legend", lambda *given, **named: legends.append(given[2]) or legend(*given, **named)
    )
    labels = {"single": "TPG (τ = 1.5)", "dynamic": r"Dynamic $\tau$", "reinforce": "_base"}
    stored = crowded(tmp_path / "stored")
    write(stored, ReportSettings(2, labels=labels), tmp_path)
    shown = {"TPG (τ = 1.5)", "Dynamic τ", "_base"}
    # The report's own plots are drawn in other processes, so draw one here to see its legend.
    save([Plots(stored).panels()["epochs"]], stored.data, tmp_path / "epochs.png")
    assert shown <= set(legends[-1])
    assert all(name in (tmp_path / "index.html").read_text() for name in shown)
    latex = (tmp_path / "table1.tex").read_text()
    assert all(name in latex for name in (r"TPG ($\tau$ = 1.5)", r"Dynamic $\tau$", r"\_base"))


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on PATH")
def test_no_character_stops_pdflatex(tmp_path):
    characters = [*map(chr, range(32, 0x500)), *map(chr, range(0x2000, 0x2300)), "猫", "🐱"]
    cells = [latex_text("".join(characters[start : start + 4])) for start in range(0, len(characters), 4)]
    body = "\n".join(rf"\begin{{tabular}}{{l}}{cell}\\{cell}\end{{tabular}}\par" for cell in cells)
    caption = rf"\begin{{table}}\caption{{{latex_text('τ₁ ≤ 猫 é')}}}\end{{table}}\listoftables"
    (tmp_path / "all.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{caption}{body}\end{{document}}"
    )
    for _ in range(2):
        done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stdout[-600:]


def test_each_file_holds_one_table_with_a_label_of_its_own_and_a_short_caption(paper):
    files = [file for file in paper.rglob("*.tex") if file.name not in ("figures.tex", "methods.tex")]
    labels = set()
    for file in files:
        text = file.read_text()
        [label], [caption] = re.findall(r"\\label\{(.*)\}", text), re.findall(r"\\caption\{(.*)\}", text)
        assert (text.count(r"\begin{tabular}"), len(caption.split()) < 70) == (1, True), file
        labels.add(label)
    assert len(labels) == len(files) == 15


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on PATH")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_the_latex_compiles_and_fits_its_page(paper, report, tmp_path, columns):
    for number, folder in enumerate((paper, report)):
        copy = shutil.copytree(folder, tmp_path / str(number))
        body = "".join(
            rf"\input{{{file.relative_to(copy)}}}\clearpage" for file in sorted(copy.rglob("*.tex"))
        )
        references = r"\bibliographystyle{plain}\bibliography{methods}"
        head = rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs,graphicx}}"
        (copy / "paper.tex").write_text(
            rf"{head}\begin{{document}}Table~\ref{{tab:table1}}.{body}{references}\end{{document}}"
        )
        latex = ["pdflatex", "-halt-on-error", "paper.tex"]
        for command in (latex, ["bibtex", "paper"], latex, latex):
            done = subprocess.run(command, cwd=copy, capture_output=True)
            assert done.returncode == 0, done.stdout
        assert not re.findall(rb".*(?:too large|multiply|undefined|Overfull).*", done.stdout)
