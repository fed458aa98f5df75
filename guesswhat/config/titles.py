"""The names that people are shown."""

from collections.abc import Mapping

RECORDED = "<recorded>"  # the data's own dialogues; no method can have this name
_TITLES = {
    RECORDED: "Recorded",
    "oracle": "Oracle",
    "guesser": "Guesser",
    "qgen": "QGen",
    "supervised": "Supervised",
    "reinforce": "REINFORCE",
    "single": "Single-TPG",
    "parallel": "Parallel-TPG",
    "dynamic": "Dynamic-TPG",
}


def title(method: str, labels: Mapping[str, str] | None = None) -> str:
    """`labels` is `report.labels`."""
    return " ".join((labels or {}).get(method, _TITLES.get(method, method)).split())
