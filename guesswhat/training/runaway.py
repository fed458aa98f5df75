"""Notice an RL run whose entropy runs away: QGen's words become ever more random, until they are noise.

QGen is the policy, the model that asks the questions. The trainer warns of such a run in its log, and the
report marks the run's method in its table. Both give the likely cause. "The paper" is Zhao & Tresp (2018),
and docs/method.md explains why its gradient can have this effect.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from guesswhat.config.settings import MethodSettings, temperatures

# Entropy has run away once it is over MIN_FACTOR times its starting value, and also over MIN_RISE nats above
# that value. The second condition keeps a small rise from a very low start from counting.
MIN_FACTOR = 1.3
MIN_RISE = 0.4

# The likely causes, as the log and the report word them. "The entry" is the method's entry in params.yaml,
# "the released preset" means the settings that imitate the authors' code, and a plug-in is a user's code.
BIASED_GRADIENT = (
    "Words are drawn at a temperature above 1, but the paper's gradient is that of their untempered "
    "probability. That gradient is biased: it flattens QGen's distribution in the games that it wins. "
    "This is the method as the paper writes it. The authors' code never tempers, and neither does "
    "the released preset. Setting importance_weight or tempered_gradient in the entry corrects it."
)
HIGH_LEARNING_RATE = (
    "No word is drawn at a temperature above 1, so the likely cause is too high a learning rate."
)
LARGE_BONUS = "The entropy bonus rewards just that, so it may be too large."
ALREADY_CORRECTED = (
    "The gradient is corrected for the temperature, so the likely cause is too high a learning rate."
)
PLUGIN = (
    "Its plug-in may be the cause. If words are drawn at a temperature above 1, the paper's gradient is "
    "biased; setting importance_weight or tempered_gradient in the entry corrects it."
)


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


def likely_cause(method: MethodSettings, tempering: bool) -> str:
    """Return a few sentences on why this method's entropy ran away.

    `tempering` is the setting `rl.tempering`. If it is false, every word is drawn at temperature 1.
    """
    if method.entropy_bonus:
        return LARGE_BONUS
    if method.importance_weight or method.tempered_gradient:
        return ALREADY_CORRECTED
    if method.plugins:
        return PLUGIN
    if tempering and max(temperatures(method)) > 1:
        return BIASED_GRADIENT
    return HIGH_LEARNING_RATE
