"""The figure that the report opens with: each method's difference in success from REINFORCE.

It is a forest plot. Each method has a row with two confidence intervals: for greedy play, which takes the
likeliest words, and for sampled play. Both come from the `Claim` (evaluation/claims.py) that the method beats
REINFORCE. A *primary* claim is one that was named before any run. Its row is bold. A cross marks a gain
that the paper has published, so that a reader sees whether the interval rules that gain out.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from guesswhat.evaluation.claims import Claim, Kind
from guesswhat.evaluation.intervals import Interval
from guesswhat.report.figures import Panel
from guesswhat.report.study import Study
from guesswhat.report.verdicts import against_reinforce, level


class _IntervalStyle(NamedTuple):
    offset: float  # from the middle of the row, where a row is 1 high
    marker: str
    colour: str


_GREEDY = _IntervalStyle(offset=-0.14, marker="o", colour="#000000")
_SAMPLED = _IntervalStyle(offset=0.14, marker="s", colour="#8a8a8a")
_GAIN_COLOUR = "#D55E00"


def differences_panel(study: Study, claims: Sequence[Claim]) -> Panel | None:
    """Return the figure, or None if no method is compared with REINFORCE.

    A control method in which only the Guesser learns is left out. Its success is so much lower that the axis
    would squeeze the other rows' intervals until they could not be read.
    """
    compared = against_reinforce(claims)
    left_out = {control.name for control in study.controls if control.is_guesser_alone}
    rows = {}  # each method's claim, by the method's title
    for method in study.shown_runs:
        if method in compared and method not in left_out:
            rows[study.title(method)] = compared[method]
    if not rows:
        return None
    reinforce = study.title("reinforce")
    return Panel(f"Difference from {reinforce}", _caption(study, rows), partial(_draw, rows, reinforce))


def _caption(study: Study, rows: Mapping[str, Claim]) -> str:
    """Say what the figure shows, and at which confidence levels."""
    caption = (
        f"Each method's test success minus that of {study.title('reinforce')}. In greedy play, which Table 1 "
        "reports, QGen takes its likeliest words. In sampled play it draws them at random."
    )
    if study.seeds == 1:
        return caption
    primary = [claim.comparisons[0] for claim in rows.values() if claim.kind == Kind.PRIMARY]
    if not primary:
        return f"{caption} The lines are 95% confidence intervals."
    # All primary comparisons share one confidence level.
    others = ", and 95% for the others" if len(rows) > len(primary) else ""
    return (
        f"{caption} The lines are confidence intervals: {level(primary[0])}% for the names in bold{others}."
    )


def _draw(rows: Mapping[str, Claim], reinforce_title: str, axes: Axes) -> None:
    """Draw the rows from the top down."""
    legend = {}  # one marker of each kind, by its label
    for row, claim in enumerate(rows.values()):
        [greedy] = claim.comparisons
        [sampled] = claim.sampled
        legend["greedy play"] = _draw_interval(axes, greedy.interval, row, _GREEDY)
        legend["sampled play"] = _draw_interval(axes, sampled.interval, row, _SAMPLED)
        if greedy.is_published and greedy.interval.bounded:
            [cross] = axes.plot(greedy.gain or 0, row, "X", color=_GAIN_COLOUR, markersize=7)
            legend["the paper's published gain"] = cross
    for label, marker in legend.items():
        marker.set_label(label)

    axes.axvline(0, color="#000000", linewidth=0.8)
    axes.set_yticks(range(len(rows)), list(rows))
    for tick_label, claim in zip(axes.get_yticklabels(), rows.values(), strict=True):
        is_bold = claim.kind == Kind.PRIMARY and claim.comparisons[0].interval.bounded
        tick_label.set_fontweight("bold" if is_bold else "normal")
    axes.set(xlabel=f"test success minus {reinforce_title}'s, in points", ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.25)


def _draw_interval(axes: Axes, interval: Interval, row: int, style: _IntervalStyle) -> Line2D:
    """Draw the estimate and its interval, and return the estimate's marker."""
    height = row + style.offset
    [marker] = axes.plot(interval.estimate, height, style.marker, color=style.colour, markersize=4.5)
    if interval.bounded:
        axes.plot([interval.low, interval.high], [height, height], color=style.colour, linewidth=1.6)
    return marker
