"""The trials of `guesswhat tune`, as a plot and as CSV."""

import math
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from guesswhat.config.params import Params
from guesswhat.config.titles import title
from guesswhat.evaluation.tuning import OWN_SETTINGS, Trial, own_setting
from guesswhat.report.cells import cell
from guesswhat.report.markup import csv_table
from guesswhat.storage.formats import replacing, write_text

Scores = dict[Trial, list[float]]
"""The validation score of each seed's best epoch. A run that diverged has minus infinity."""

_COLUMNS, _STYLES = (
    3,
    (("#0072B2", "o"), ("#E69F00", "s"), ("#009E73", "D"), ("#CC79A7", "^"), ("#332288", "v")),
)


def write_trials(params: Params, scores: Scores, chosen: dict[str, Trial], data: str, png: Path) -> None:
    rows = [["method", "rate", "own setting", "its value", "seed", "validation", "chosen", "data"]]
    for trial, own in scores.items():
        values = (
            f"{trial.rate:g}",
            own_setting(params, trial.entry) or "",
            f"{trial.own:g}" if trial.own else "",
        )
        rows += [
            [trial.entry, *values, str(seed), cell(score, 4), str(trial == chosen[trial.entry]).lower(), data]
            for seed, score in zip(params.tune.seeds, own, strict=True)
        ]
    write_text(png.with_suffix(".csv"), csv_table(rows))

    columns = min(_COLUMNS, len(chosen))
    lines = math.ceil(len(chosen) / columns)
    figure = Figure(figsize=(max(6, 3.8 * columns), 3.1 * lines + 0.6), dpi=130, layout="constrained")
    heading = "Lines are means over the seeds, small marks are single runs, and the ring is the choice."
    figure.suptitle(
        f"{heading}\nData: {data}", fontsize="small", color="#555555", parse_math=False, wrap=True
    )
    first = None
    for number, (entry, best) in enumerate(chosen.items(), 1):
        has_reward = params.methods[entry].has_reward
        axes = figure.add_subplot(lines, columns, number, sharey=None if has_reward else first)
        first = first or (None if has_reward else axes)
        trials = [trial for trial in scores if trial.entry == entry]
        for place, value in enumerate(dict.fromkeys(trial.own for trial in trials)):
            line, (colour, marker) = (
                [each for each in trials if each.own == value],
                _STYLES[place % len(_STYLES)],
            )
            rates = [trial.rate for trial in line]
            means = [fmean(scores[trial]) for trial in line]
            axes.plot(rates, means, f"-{marker}", color=colour, markersize=4, label=value and f"{value:g}")
            axes.plot(rates, [scores[trial] for trial in line], marker, color=colour, markersize=2, alpha=0.4)
        axes.plot(best.rate, fmean(scores[best]), "o", color="#000000", markersize=12, fillstyle="none")
        if key := own_setting(params, entry):
            axes.legend(title=OWN_SETTINGS[key], frameon=False, fontsize="small", title_fontsize="small")
        diverged = sum(math.isinf(score) for trial in trials for score in scores[trial])
        name = title(entry, params.report.labels)
        axes.set_title(
            name + f" ({diverged} runs diverged)" * bool(diverged), fontsize="medium", parse_math=False
        )
        axes.set(xscale="log", xlabel="rate", ylabel=f"validation {'reward' if has_reward else 'success, %'}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    with replacing(png) as scratch:
        figure.savefig(scratch, format="png", metadata={"Software": None})
