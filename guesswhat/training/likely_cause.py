"""Name the likely cause of a run that has diverged: by a runaway (runaway.py) or a collapse (collapse.py).

The paper's gradient is biased at any temperature other than 1. The bias makes QGen's distribution flatter or
sharper, depending on whether the temperature is above or below 1, and on whether the games beat the baseline.
So every such temperature can cause either failure. docs/method.md explains this.
"""

from guesswhat.config.settings import MethodSettings, is_untempered

# The causes, as the log and the report word them. A plug-in is a user's code.
_REMEDY = (
    "To use the exact gradient, which has no bias, give the method tempered_gradient: true in params.yaml."
)
BIASED_GRADIENT = (
    "Words are drawn at a temperature other than 1, but the paper's gradient is that of their untempered "
    "probability. That gradient is biased: it changes how sure QGen is of its words, without regard to which "
    f"words win games. This is the method as the paper writes it. {_REMEDY}"
)
HIGH_LEARNING_RATE = (
    "The gradient has no bias from tempering, so the likely cause is too high a learning rate."
)
LARGE_BONUS = "The entropy bonus rewards random words, so it may be too large."
PLUGIN = (
    "Its plug-in may be the cause. If words are drawn at a temperature other than 1, the paper's gradient is "
    f"biased. {_REMEDY}"
)


def likely_cause(method: MethodSettings, tempering: bool, *, is_runaway: bool) -> str:
    """Return a few sentences on why this method's entropy ran away, or else on why the method collapsed.

    `tempering` is the setting `rl.tempering`. If it is false, every word is drawn at temperature 1.
    """
    if is_runaway and method.entropy_bonus:
        return LARGE_BONUS
    if method.importance_weight or method.tempered_gradient:
        return HIGH_LEARNING_RATE
    if method.plugins:
        return PLUGIN
    if tempering and not is_untempered(method):
        return BIASED_GRADIENT
    return HIGH_LEARNING_RATE
