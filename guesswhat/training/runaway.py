"""Notice a run whose entropy runs away: QGen's words become ever more random, and it unlearns to ask."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from guesswhat.config.settings import MethodSettings, temperatures

# Entropy has run away once it exceeds its start by this factor, and by this many nats.
FACTOR, NATS = 1.3, 0.4

BIAS = (
    "Words are drawn at a temperature above 1, but the paper's gradient is that of their untempered "
    "probability. That gradient is biased: it flattens QGen's distribution in the games that it wins. "
    "This is the method as the paper writes it. The authors' code never tempers, and neither does "
    "the released preset. Setting importance_weight or tempered_gradient in the entry corrects it."
)
RATE = "No word is drawn at a temperature above 1, so the likely cause is too high a learning rate."
BONUS = "The entropy bonus rewards just that, so it may be too large."
CORRECTED = "The gradient is corrected for the temperature, so the likely cause is too high a learning rate."
PLUGIN = (
    "Its plug-in may be the cause. If words are drawn at a temperature above 1, the paper's gradient is "
    "biased; setting importance_weight or tempered_gradient in the entry corrects it."
)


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
    if method.entropy_bonus:
        return BONUS
    if method.importance_weight or method.tempered_gradient:
        return CORRECTED
    if method.plugins:
        return PLUGIN
    return BIAS if tempering and max(temperatures(method)) > 1 else RATE
