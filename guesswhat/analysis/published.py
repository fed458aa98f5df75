"""Figures published for the full GuessWhat?! data (Zhao & Tresp 2018), and the methods' names there."""

EARLIER_WORK = {"Strub et al. 2017": 52.30, "Strub and de Vries 2017": 60.30}
SUCCESS = {"supervised": 48.77, "reinforce": 69.66, "single": 69.76, "parallel": 73.86, "dynamic": 74.31}
# From the logs released with the authors' code. Their perplexity is that of 20 questions, so it is left out.
ORACLE_ACCURACY, GUESSER_ACCURACY = 78.29, 64.62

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


def title(method: str) -> str:
    return _TITLES.get(method, method)
