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
_PICTURES_TOLERANCE = 0.05  # the fraction by which a split's number of pictures may differ from PICTURES

# The percentage of test games won, as Zhao & Tresp (2018) give it.
SUCCESS = {"supervised": 48.77, "reinforce": 69.66, "single": 69.76, "parallel": 73.86, "dynamic": 74.31}
EARLIER_WORK = {"Strub et al. 2017": 52.30, "Strub and de Vries 2017": 60.30}
# The pretrained models' accuracy in percent, from the logs released with the authors' code. Those logs also
# have a perplexity for QGen, the model that asks, but it covers only 20 questions and so is not quoted here.
ORACLE_ACCURACY = 78.29
GUESSER_ACCURACY = 64.62

# What a report calls each value of `data.source`. *Scripted* games were written by our rules, not by people.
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
    """Return whether the prepared games are the complete real dataset.

    `summary` holds the counts that the stage `prepare` wrote. The numbers of pictures alone would not do,
    since anyone can write games on the same pictures. So the number of test games must match exactly too.
    """
    splits = summary["splits"]
    if summary["source"] != "guesswhat" or splits["test"]["games"] not in TEST_GAMES:
        return False
    if summary["left_out"]:  # `prepare` dropped some of the raw records
        return False
    deviations = (abs(splits[split]["pictures"] / count - 1) for split, count in PICTURES.items())
    return all(deviation < _PICTURES_TOLERANCE for deviation in deviations)


def describe_data(summary: Mapping[str, Any], label: str | None, oracle_noise: float = 0.0) -> str:
    """Return the phrase that names the data, given the `summary` that the stage `prepare` wrote of it."""
    return describe_source(summary["source"], is_real_set(summary), label, oracle_noise)


def describe_source(source: str, is_real: bool, label: str | None, oracle_noise: float = 0.0) -> str:
    """Return the phrase that names the data in tables and plots.

    `label` is the user's description, `data.label`. For scripted games the source is added to the label, so
    that they cannot pass for human ones. `oracle_noise` is the fraction of answers that were flipped.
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
