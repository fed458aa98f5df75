"""The figure that the report opens with: each method's difference from REINFORCE, with its interval."""

from collections.abc import Mapping, Sequence
from functools import partial

from matplotlib.axes import Axes

from guesswhat.evaluation.claims import Claim, Kind
from guesswhat.evaluation.controls import GUESSER_ALONE, find_controls
from guesswhat.report.figures import Panel
from guesswhat.report.marks import listed
from guesswhat.report.study import Study
from guesswhat.report.verdicts import against_reinforce, gain_of, level

_PLAYS = ("greedy play", -0.14, "o", "#000000"), ("sampled play", 0.14, "s", "#8a8a8a")


def differences_panel(study: Study, claims: Sequence[Claim]) -> Panel | None:
    """A frozen QGen is left out: it lies so far below that the others could not be read."""
    compared, frozen = against_reinforce(claims), find_controls(study.alike).get(GUESSER_ALONE)
    rows = {study.title(name): compared[name] for name in study.shown if name in compared and name != frozen}
    if not rows:
        return None
    plain = study.title("reinforce")
    primary = {name: claim.comparisons[0] for name, claim in rows.items() if claim.kind == Kind.PRIMARY}
    caption = f"Each method's test success minus {plain}'s"
    if study.seeds == 1:
        caption += ", in one run."
    elif primary:
        gains = listed([f"a {gain_of(own)} for {name}" for name, own in primary.items()])
        others = ", and the others 95%" * (len(rows) > len(primary))
        caption += (
            f", as a mean over the seeds. The primary comparisons, in bold, have "
            f"{level(next(iter(primary.values())))}% confidence intervals{others}. The crosses mark {gains}."
        )
    else:
        caption += ", as a mean over the seeds, with its 95% confidence interval."
    return Panel(f"Difference from {plain}", caption, partial(_draw, rows, plain))


def _draw(claims: Mapping[str, Claim], plain: str, axes: Axes) -> None:
    marks = {}
    for row, claim in enumerate(claims.values()):
        for (play, offset, marker, colour), [own] in zip(
            _PLAYS, (claim.comparisons, claim.sampled), strict=True
        ):
            estimate, low, high = own.interval
            [marks[play]] = axes.plot(estimate, row + offset, marker, color=colour, markersize=4.5)
            if own.interval.bounded:
                axes.plot([low, high], [row + offset] * 2, color=colour, linewidth=1.6)
        if claim.kind == Kind.PRIMARY and (greedy := claim.comparisons[0]).interval.bounded:
            name, fill = ("published gain", "full") if greedy.is_published else ("gain to rule out", "none")
            [marks[name]] = axes.plot(
                greedy.gain or 0, row, "X", color="#D55E00", fillstyle=fill, markersize=7
            )
    for name, mark in marks.items():
        mark.set_label(name)
    axes.axvline(0, color="#000000", linewidth=0.8)
    axes.set_yticks(range(len(claims)), list(claims))
    for label, claim in zip(axes.get_yticklabels(), claims.values(), strict=True):
        label.set_fontweight("bold" if claim.kind == Kind.PRIMARY else "normal")
    axes.set(xlabel=f"test success minus {plain}'s, points", ylim=(len(claims) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.25)
