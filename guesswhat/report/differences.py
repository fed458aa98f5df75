"""The figure that the report opens with: each method's difference from REINFORCE, with its interval."""

from collections.abc import Mapping

from matplotlib.axes import Axes

from guesswhat.analysis.claims import Claim, Kind
from guesswhat.analysis.published import title
from guesswhat.report.figures import Panel
from guesswhat.report.verdicts import level

_PLAYS = ("greedy play", -0.14, "o", "#000000"), ("sampled play", 0.14, "s", "#8a8a8a")


def differences_panel(claims: Mapping[str, Claim]) -> Panel:
    """`claims` are by method."""
    primary = [claim for claim in claims.values() if claim.kind == Kind.PRIMARY]
    levels = "The intervals are 95% intervals"
    if primary:
        own = level(primary[0].comparisons[0])
        levels = f"The primary comparisons, in bold, have {own}% intervals, and the others 95%"
    if not all(claim.has_own_gain for claim in primary):
        levels += ". Where the paper reports no gain, the one to rule out is that of Parallel-TPG"
    caption = f"Each method's test success minus REINFORCE's, as a mean over the seeds. {levels}."
    return Panel("Difference from REINFORCE", caption, lambda axes: _draw(claims, axes))


def _draw(claims: Mapping[str, Claim], axes: Axes) -> None:
    marks = {}
    for row, claim in enumerate(claims.values()):
        for (play, offset, marker, colour), [own] in zip(
            _PLAYS, (claim.comparisons, claim.sampled), strict=True
        ):
            estimate, low, high = own.interval
            [marks[play]] = axes.plot(estimate, row + offset, marker, color=colour, markersize=4.5)
            if own.interval.bounded:
                axes.plot([low, high], [row + offset] * 2, color=colour, linewidth=1.6)
        if claim.kind == Kind.PRIMARY:
            gain = claim.comparisons[0].gain or 0
            [marks["gain to rule out"]] = axes.plot(gain, row, "X", color="#D55E00")
    for name, mark in marks.items():
        mark.set_label(name)
    axes.axvline(0, color="#000000", linewidth=0.8)
    axes.set_yticks(range(len(claims)), list(map(title, claims)))
    for label, claim in zip(axes.get_yticklabels(), claims.values(), strict=True):
        label.set_fontweight("bold" if claim.kind == Kind.PRIMARY else "normal")
    axes.set(xlabel="test success minus REINFORCE's, points", ylim=(len(claims) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.25)
