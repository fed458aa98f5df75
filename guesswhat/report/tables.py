"""The report's tables, as rows of plain text with the heading first."""

import math
from typing import Any

from guesswhat.analysis.success import by_method
from guesswhat.report import published
from guesswhat.results import Results

Table = list[list[str]]

_SOURCES = {
    "demo": "generated scenes, scripted games",
    "coco": "COCO-format pictures, scripted games",
    "guesswhat": "human games in the GuessWhat?! format",
}


def describe(summary: dict[str, Any]) -> str:
    """Say what kind of data the results are from. Every table and plot carries this."""
    return _SOURCES[summary["source"]]


def _cell(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def table1(results: Results, summary: dict[str, Any]) -> Table:
    chance = [_cell(summary["splits"][split]["chance"]) for split in ("test", "valid")]
    rows = [
        ["Method", "Seeds", "Test %", "Validation %", "Questions", "Published test %"],
        ["Chance", "", *chance, "", ""],
        *([name, "", "", "", "", _cell(success)] for name, success in published.EARLIER_WORK.items()),
    ]
    for method, ours in by_method(results.runs).items():
        test = _cell(ours.test) + ("" if ours.spread is None else f" ± {ours.spread:.2f}")
        rest = (ours.valid, ours.questions, published.SUCCESS.get(method))
        rows.append([published.title(method), str(ours.seeds), test, *map(_cell, rest)])
    return rows


def pretraining(results: Results) -> Table:
    models = results.models
    perplexity = math.exp(models["qgen"]["loss"]) if models["qgen"] else None
    return [
        ["Model", "Test", "Published"],
        ["Oracle, accuracy %", _cell(models["oracle"].get("accuracy")), _cell(published.ORACLE_ACCURACY)],
        ["Guesser, accuracy %", _cell(models["guesser"].get("accuracy")), _cell(published.GUESSER_ACCURACY)],
        ["QGen, perplexity", _cell(perplexity), f"{published.QGEN_PERPLEXITY} (validation)"],
    ]


def data(summary: dict[str, Any]) -> Table:
    rows = [["Split", "Pictures", "Games", "Recorded questions", "Recorded wins"]]
    for split, own in summary["splits"].items():
        counts = (own["pictures"], own["games"], own["questions"], own["status"].get("success", 0))
        rows.append([split, *(f"{count:,}" for count in counts)])
    return rows
