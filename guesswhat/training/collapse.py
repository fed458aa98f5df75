"""Notice an RL run that collapses: QGen becomes almost deterministic, and its success falls far.

QGen is the policy, the model that asks the questions. A run is tested at its best epoch, so its test score
does not show what happened afterwards. The trainer therefore warns of a collapse in its log, and the report
marks the run's method. Both also give the last epoch's success whenever that is far below the best epoch's,
whatever the cause. A collapse is the opposite of a runaway (runaway.py), and docs/method.md explains both.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from guesswhat.storage.curve import merit

# Success is *far below* the best if it is lower by at least this many points.
FAR_BELOW = 10.0
# A run has collapsed once its success is far below its best so far, and its entropy is under this share of
# its starting value. Low entropy alone is no collapse, because a successful policy becomes sure of its words.
ENTROPY_SHARE = 1 / 3

Row = Mapping[str, float]  # a row of a run's learning curve: the measures of one validated epoch


class Fall(NamedTuple):
    """An epoch whose validation success is far below that of the best epoch before it."""

    epoch: int
    success: float  # in percent
    best_success: float


def find_collapse(epochs: Sequence[Row]) -> Fall | None:
    """Return the first epoch in which the run had collapsed, or None if it never did.

    `epochs` are the rows of the run's learning curve. Row 0, which describes the players before RL, counts as
    a best epoch here, so that a run which collapses before its first validation is noticed too.
    """
    rows = [row for row in epochs if "entropy" in row]
    if not rows:
        return None
    entropy_limit = ENTROPY_SHARE * rows[0]["entropy"]
    best = rows[0]
    for row in rows:
        best = max(best, row, key=merit)
        fall = _fall(row, best)
        if fall and row["entropy"] < entropy_limit:
            return fall
    return None


def find_final_fall(epochs: Sequence[Row]) -> Fall | None:
    """Return the last epoch if its success is far below that of the epoch which is tested, and else None."""
    trained = [row for row in epochs if row["epoch"] > 0]
    if not trained:
        return None
    return _fall(trained[-1], best=max(trained, key=merit))


def _fall(row: Row, best: Row) -> Fall | None:
    if best["valid_success"] - row["valid_success"] < FAR_BELOW:
        return None
    return Fall(int(row["epoch"]), row["valid_success"], best["valid_success"])
