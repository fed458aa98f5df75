"""Say what data a result is from. Every table, plot and model card carries this."""

from collections.abc import Mapping
from typing import Any

from guesswhat.data.provenance.published import is_real_set

SOURCES = {
    "demo": "generated scenes, scripted games",
    "coco": "COCO-format pictures, scripted games",
    "guesswhat": "games in the GuessWhat?! format",  # the files do not tell who played them
}


def describe_data(summary: Mapping[str, Any], label: str | None) -> str:
    """`label` is the owner's own description. Games that this project scripted are always called so."""
    if label:
        label = " ".join(label.split())
        return label if summary["source"] == "guesswhat" else f"{label} ({SOURCES[summary['source']]})"
    return "the full GuessWhat?! data, human games" if is_real_set(summary) else SOURCES[summary["source"]]
