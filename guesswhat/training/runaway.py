"""Notice an RL run whose entropy runs away: QGen's words become ever more random, until they are noise.

QGen is the policy, the model that asks the questions. The trainer warns of such a run in its log, and the
report marks the run's method in its table. Both give the likely cause (likely_cause.py).
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

# Entropy has run away once it is over MIN_FACTOR times its starting value, and also over MIN_RISE nats above
# that value. The second condition keeps a small rise from a very low start from counting.
MIN_FACTOR = 1.3
MIN_RISE = 0.4


class Runaway(NamedTuple):
    epoch: int  # the first epoch whose entropy was over the limit
    start: float  # the entropy at the start of the run, in nats per word
    peak: float  # the highest entropy of any epoch


def find_runaway(epochs: Sequence[Mapping[str, float]]) -> Runaway | None:
    """Return when and how far the entropy ran away, or None if it did not.

    `epochs` are the rows of a run's learning curve. The starting entropy is that of the first row that has
    one: normally row 0, which describes QGen before RL.
    """
    rows = [row for row in epochs if "entropy" in row]
    if not rows:
        return None
    start = rows[0]["entropy"]
    limit = max(MIN_FACTOR * start, start + MIN_RISE)
    too_high = [row for row in rows if row["entropy"] > limit]
    if not too_high:
        return None
    peak = max(row["entropy"] for row in too_high)
    return Runaway(epoch=int(too_high[0]["epoch"]), start=start, peak=peak)
