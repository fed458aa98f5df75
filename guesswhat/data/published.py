"""What is published of the real GuessWhat?! set, and how a result's data is described.

published-curves.csv holds the figures of `trainlog.txt` in Rui Zhao and Volker Tresp's repository,
ruizhaogit/GuessWhat-TemperedPolicyGradient (MIT licence): one run a method, success in percent.

Figures published for the full GuessWhat?! data (Zhao & Tresp 2018).
"""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from guesswhat.config.titles import shown

GAMES, WORDS = 155_280, 4_900
PICTURES = {"train": 46_794, "valid": 9_844, "test": 9_899}
TEST_GAMES = (23_785, 23_115)  # in the paper's edition, and in the one served since 2022


def is_real_set(summary: Mapping[str, Any]) -> bool:
    """Tell whether these prepared games are all of GuessWhat?!.

    Anyone can write games on its pictures, so the test split must also have just its number of games.
    """
    splits = summary["splits"]
    return (
        summary["source"] == "guesswhat"
        and splits["test"]["games"] in TEST_GAMES
        and not summary["left_out"]
        and all(abs(splits[name]["pictures"] / count - 1) < 0.05 for name, count in PICTURES.items())
    )


def published_curve(method: str) -> dict[int, float]:
    """Return the authors' validation success by epoch. It is empty for a method that they did not run."""
    with Path(__file__).with_name("published-curves.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["method"] == method]
    return {int(row["epoch"]): float(row["valid_success"]) for row in rows}


SOURCES = {
    "demo": "generated scenes, scripted games",
    "coco": "COCO-format pictures, scripted games",
    "guesswhat": "games in the GuessWhat?! format",  # the files do not tell who played them
}


def describe_data(summary: Mapping[str, Any], label: str | None, oracle_noise: float = 0.0) -> str:
    return describe_source(summary["source"], is_real_set(summary), label, oracle_noise)


def describe_source(source: str, is_real: bool, label: str | None, oracle_noise: float = 0.0) -> str:
    """`label` is the owner's own description. Games that this project scripted are always called so."""
    if oracle_noise:
        plain = describe_source(source, is_real, label)
        return f"{plain}, {100 * oracle_noise:g}% of Yes and No answers flipped"
    if label:
        label = shown(label)
        return label if source == "guesswhat" else f"{label} ({SOURCES[source]})"
    return "the full GuessWhat?! data, human games" if is_real else SOURCES[source]


EARLIER_WORK = {"Strub et al. 2017": 52.30, "Strub and de Vries 2017": 60.30}
SUCCESS = {"supervised": 48.77, "reinforce": 69.66, "single": 69.76, "parallel": 73.86, "dynamic": 74.31}
# From the logs released with the authors' code. Their perplexity is that of 20 questions, so it is left out.
ORACLE_ACCURACY, GUESSER_ACCURACY = 78.29, 64.62
