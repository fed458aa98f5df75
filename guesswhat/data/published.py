"""Published figures for the real GuessWhat?! data, and the phrase that names a result's data in a report.

A result may stand beside the published ones only if it comes from the real data, which `is_real_set` checks.

published-curves.csv holds the figures of `trainlog.txt` in Rui Zhao and Volker Tresp's repository,
ruizhaogit/GuessWhat-TemperedPolicyGradient (MIT licence): one run for each method, with success in percent.
"""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from guesswhat.config.titles import plain_label

# The size of the real data.
GAMES = 155_280
WORDS = 4_900
PICTURES = {"train": 46_794, "valid": 9_844, "test": 9_899}
TEST_GAMES = (23_785, 23_115)  # in the paper's edition, and in the one served since 2022
_PICTURES_TOLERANCE = 0.05  # the share by which a split's number of pictures may differ from the above

# The percentage of test games won, as Zhao & Tresp (2018) give it.
SUCCESS = {"supervised": 48.77, "reinforce": 69.66, "single": 69.76, "parallel": 73.86, "dynamic": 74.31}
EARLIER_WORK = {"Strub et al. 2017": 52.30, "Strub and de Vries 2017": 60.30}
# From the logs released with the authors' code. QGen's perplexity in those logs covers only 20 questions,
# so it is left out.
ORACLE_ACCURACY = 78.29
GUESSER_ACCURACY = 64.62

# What a report calls each value of `data.source`.
SOURCES = {
    "demo": "generated scenes, scripted games",
    "coco": "COCO-format pictures, scripted games",
    "guesswhat": "games in the GuessWhat?! format",  # the files do not tell who played them
}


def published_curve(method: str) -> dict[int, float]:
    """Return the authors' validation success by epoch. It is empty for a method that they did not run."""
    with Path(__file__).with_name("published-curves.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["method"] == method]
    return {int(row["epoch"]): float(row["valid_success"]) for row in rows}


def is_real_set(summary: Mapping[str, Any]) -> bool:
    """Return whether prepared games are all of GuessWhat?!, given the summary that `prepare` wrote of them.

    Anyone can write games on the same pictures, so the test split must also have the exact number of games.
    """
    splits = summary["splits"]
    if summary["source"] != "guesswhat" or splits["test"]["games"] not in TEST_GAMES or summary["left_out"]:
        return False
    return all(
        abs(splits[split]["pictures"] / count - 1) < _PICTURES_TOLERANCE for split, count in PICTURES.items()
    )


def describe_data(summary: Mapping[str, Any], label: str | None, oracle_noise: float = 0.0) -> str:
    """Return `describe_source` for prepared games, given the summary that `prepare` wrote of them."""
    return describe_source(summary["source"], is_real_set(summary), label, oracle_noise)


def describe_source(source: str, is_real: bool, label: str | None, oracle_noise: float = 0.0) -> str:
    """Return the phrase that names the data in tables and plots.

    `label` is the user's description, `data.label`. Scripted games are called scripted whatever it says.
    """
    if label and source == "guesswhat":
        description = plain_label(label)
    elif label:
        description = f"{plain_label(label)} ({SOURCES[source]})"
    elif is_real:
        description = "the full GuessWhat?! data, human games"
    else:
        description = SOURCES[source]
    if oracle_noise:
        description += f", {100 * oracle_noise:g}% of Yes and No answers flipped"
    return description
