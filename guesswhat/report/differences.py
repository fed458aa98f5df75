"""The figure that the report opens with: each method's difference in success from REINFORCE.

It is a forest plot. Each method has a row with two confidence intervals: for greedy play, which takes the
likeliest words, and for sampled play. Both come from the `Claim` (evaluation/claims.py) that the method beats
REINFORCE. A *primary* claim is one that was named before any run. Its row is bold, and has a cross at the
gain that is claimed, usually the paper's, so a reader sees whether the interval rules that gain out.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from guesswhat.evaluation.claims import Claim, Kind
from guesswhat.evaluation.intervals import Interval
from guesswhat.report.figures import Panel
from guesswhat.report.marks import join_with_and
from guesswhat.report.study import Study
from guesswhat.report.verdicts import against_reinforce, gain_of, level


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
    """Say what the figure shows, at which confidence levels, and what its crosses mark."""
    subject = f"Each method's test success minus {study.title('reinforce')}'s"
    if study.seeds == 1:
        return f"{subject}, in one run."
    primary = {title: claim.comparisons[0] for title, claim in rows.items() if claim.kind == Kind.PRIMARY}
    if not primary:
        return f"{subject}, as a mean over the seeds, with its 95% confidence interval."
    primary_level = level(next(iter(primary.values())))  # all primary comparisons share one confidence level
    others = ", and the others 95%" if len(rows) > len(primary) else ""
    gains = join_with_and([f"a {gain_of(comparison)} for {title}" for title, comparison in primary.items()])
    return (
        f"{subject}, as a mean over the seeds. The primary comparisons, in bold, have "
        f"{primary_level}% confidence intervals{others}. The crosses mark {gains}."
    )


def _draw(rows: Mapping[str, Claim], reinforce_title: str, axes: Axes) -> None:
    """Draw the rows from the top down. A cross is filled if the paper reports that gain, and else hollow."""
    legend = {}  # one marker of each kind, by its label
    for row, claim in enumerate(rows.values()):
        [greedy] = claim.comparisons
        [sampled] = claim.sampled
        legend["greedy play"] = _draw_interval(axes, greedy.interval, row, _GREEDY)
        legend["sampled play"] = _draw_interval(axes, sampled.interval, row, _SAMPLED)
        if claim.kind == Kind.PRIMARY and greedy.interval.bounded:
            fill = "full" if greedy.is_published else "none"
            [cross] = axes.plot(greedy.gain or 0, row, "X", color=_GAIN_COLOUR, fillstyle=fill, markersize=7)
            legend["published gain" if greedy.is_published else "gain to rule out"] = cross
    for label, marker in legend.items():
        marker.set_label(label)

    axes.axvline(0, color="#000000", linewidth=0.8)
    axes.set_yticks(range(len(rows)), list(rows))
    for tick_label, claim in zip(axes.get_yticklabels(), rows.values(), strict=True):
        tick_label.set_fontweight("bold" if claim.kind == Kind.PRIMARY else "normal")
    axes.set(xlabel=f"test success minus {reinforce_title}'s, points", ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.25)


def _draw_interval(axes: Axes, interval: Interval, row: int, style: _IntervalStyle) -> Line2D:
    """Draw the estimate and its interval, and return the estimate's marker."""
    height = row + style.offset
    [marker] = axes.plot(interval.estimate, height, style.marker, color=style.colour, markersize=4.5)
    if interval.bounded:
        axes.plot([interval.low, interval.high], [height, height], color=style.colour, linewidth=1.6)
    return marker
