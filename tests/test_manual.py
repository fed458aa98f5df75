"""The manual's links lead somewhere, and the figures that it copies from a study are in that study's files.

A figure from a study has two decimals, and stands under a heading whose text links to the study's folder.
"""

import re
from functools import cache
from itertools import permutations

import pandas as pd
import pytest
from scipy import stats

from guesswhat.data import published
from guesswhat.training.collapse import find_collapse
from guesswhat.training.runaway import find_runaway
from tests.support.imports import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
NUMBER = r"-?\d+\.\d\d\b"
# Such as "1.97 points (98.3% interval: 0.03 to 3.92)". Without a level, it is 95%.
ESTIMATE = re.compile(rf"({NUMBER})[a-z* ]* \((?:([\d.]+)% interval: )?({NUMBER}) to ({NUMBER})\)")
TAILS = {"": 0.05, "97.5": 0.05 / 2, "98.3": 0.05 / 3, "98.8": 0.05 / 4}
PUBLISHED = {round(success - published.SUCCESS["reinforce"], 2) for success in published.SUCCESS.values()}


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for path, anchor in LINK.findall(page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def sections_with_figures():
    for page in (ROOT / "README.md", ROOT / "docs/findings.md", ROOT / "docs/method.md"):
        for section in re.split(r"^## ", page.read_text(), flags=re.M)[1:]:
            if re.search(NUMBER, section) and re.search(r"[(/]studies/", section):
                yield pytest.param(section, id=f"{page.name}: {section.splitlines()[0]}")


def linked_folders(section):
    paths = re.findall(r"[(/](studies/[\w/-]+?)(?:/reports/[^)]*)?\)", section)
    return {ROOT / path for path in paths}


def best_at_each_length(file, curves):
    """Yield each run's best validation success so far, at the lengths that the study's report tabulates."""
    length_table = file.parents[1] / "tables/length.csv"
    if file.name == "rl.csv" and length_table.exists():
        for length in pd.read_csv(length_table).Updates.unique():
            so_far = curves[curves.updates.between(1, length)]
            yield so_far.groupby(["method", "seed"], as_index=False).valid_success.max().assign(when=length)


@cache
def measures_in(folder):
    """Return every series of one value for each seed in a study's CSV files, with the name of its measure."""
    series = []
    for file in folder.rglob("*.csv"):
        table = pd.read_csv(file)
        if "seed" not in table:
            continue
        if "epoch" in table:  # learning curves, of which each run's first and last values count
            by_run = table.sort_values("epoch").groupby(["method", "seed"], as_index=False)
            ends = [by_run.first().assign(when="first"), by_run.last().assign(when="last")]
            table = pd.concat([*ends, *best_at_each_length(file, table)])
        groups = [column for column in ("method", "when", "against", "oracle") if column in table]
        for _, rows in table.groupby(groups) if groups else [(None, table)]:
            numbers = rows.set_index("seed").select_dtypes("number").dropna(axis=1)
            series += list(numbers.items())
    return series


def is_paired_interval(estimate, level, low, high, series):
    """Tell whether two series of one measure have this mean difference, and this paired t interval."""
    for (measure, first), (other_measure, second) in permutations(series, 2):
        if measure == other_measure and abs(first.mean() - second.mean() - float(estimate)) < 0.00501:
            if not first.index.equals(second.index):
                continue
            interval = stats.ttest_rel(first, second).confidence_interval(1 - TAILS[level])
            if tuple(interval) == pytest.approx((float(low), float(high)), abs=0.00501):
                return True
    return False


def failed_runs_in(folder):
    """Yield how many of each method's runs ran away, and how many collapsed, as in "6 of 8 runs"."""
    for file in folder.rglob("rl.csv"):
        for _, rows in pd.read_csv(file).dropna(subset="entropy").groupby("method"):
            curves = [curve.to_dict("records") for _, curve in rows.groupby("seed")]
            for find in (find_runaway, find_collapse):
                yield f"{sum(find(curve) is not None for curve in curves)} of {len(curves)} runs"


@pytest.mark.parametrize("section", list(sections_with_figures()))
def test_the_figures_of_a_section_are_those_of_the_studies_that_it_links_to(section):
    folders = linked_folders(section)
    series = [named for folder in folders for named in measures_in(folder)]
    assert [found for found in ESTIMATE.findall(section) if not is_paired_interval(*found, series)] == []

    means = [values.mean() for _, values in series] + list(PUBLISHED)
    others = re.findall(NUMBER, ESTIMATE.sub("", section))
    assert [number for number in others if min(abs(mean - float(number)) for mean in means) > 0.00501] == []

    counts = {count for folder in folders for count in failed_runs_in(folder)}
    assert set(re.findall(r"\d+ of \d+ runs", section)) <= counts


def test_a_wrong_figure_is_noticed():
    series = measures_in(ROOT / "studies/tuned")
    assert is_paired_interval("1.97", "98.3", "0.03", "3.92", series)
    assert not is_paired_interval("1.97", "", "0.03", "3.92", series)
    assert not is_paired_interval("1.97", "98.3", "0.05", "3.92", series)


def test_the_readme_shows_the_demos_table_1():
    def first_table(page):
        return re.search(r"^\| Method \| Test success.*?\n\n", page.read_text(), re.M | re.S)[0]

    assert first_table(ROOT / "README.md") == first_table(ROOT / "reports/table1.md")
