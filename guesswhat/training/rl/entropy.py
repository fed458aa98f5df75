"""Notice a run whose entropy runs away: QGen's words become ever more random, and it unlearns to ask."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from guesswhat.config.settings import MethodSettings

# Entropy has run away once it exceeds its start by this factor, and by this many nats.
FACTOR, NATS = 1.3, 0.4

BIAS = (
    "Words are drawn at a temperature above 1, but the paper's gradient is that of their untempered "
    "probability. That gradient is biased: it flattens QGen's distribution in the games that it wins. "
    "This is the method as the paper writes it. The authors' code never tempers, and neither does "
    "the released preset."
)
RATE = "No word is drawn at a temperature above 1, so the likely cause is too high a learning rate."


class Runaway(NamedTuple):
    epoch: int  # the first that was over the limit
    start: float
    peak: float


def find_runaway(epochs: Sequence[Mapping[str, float]]) -> Runaway | None:
    """`epochs` are the rows of an RL curve. The first that has an entropy gives the start."""
    rows = [row for row in epochs if "entropy" in row]
    start = rows[0]["entropy"] if rows else 0.0
    over = [row for row in rows if row["entropy"] > max(FACTOR * start, start + NATS)]
    return Runaway(int(over[0]["epoch"]), start, max(row["entropy"] for row in over)) if over else None


def likely_cause(method: MethodSettings, tempering: bool) -> str:
    if method.schedule == "parallel":
        hottest = max(method.taus)
    else:
        hottest = method.tau if method.schedule == "single" else method.tau_max
    return BIAS if tempering and hottest > 1 else RATE
