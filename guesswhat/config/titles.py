"""The names that people are shown."""

from collections.abc import Mapping

from guesswhat.config.tex import as_unicode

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


def shown(label: str) -> str:
    """Return a label from params.yaml as plain text on one line."""
    return " ".join(as_unicode(label).split())


def title(method: str, labels: Mapping[str, str] | None = None) -> str:
    """`labels` is `report.labels`."""
    return shown((labels or {}).get(method, _TITLES.get(method, method)))
