"""The trials of `guesswhat tune`, as a plot and as CSV.

A trial trains one method with one learning rate, once for each tuning seed. Some methods also have a *second
setting* that is tuned, such as a temperature. A `Trial` (evaluation/tuning.py) holds the
method's name as `entry`, its `learning_rate`, and the second setting's value, if any, as `second_value`.
"""

import math
from functools import partial
from pathlib import Path
from statistics import fmean

from matplotlib.axes import Axes

from guesswhat.config.params import Params
from guesswhat.config.titles import title
from guesswhat.evaluation.tuning import Trial, second_setting
from guesswhat.report import figures
from guesswhat.report.cells import Table, cell
from guesswhat.report.markup import csv_table
from guesswhat.storage.formats import write_text

Scores = dict[Trial, list[float]]
"""For each trial, the validation score of each seed's best epoch. A run that diverged has minus infinity.

The score is the success in percent, except that a method with a reward of its own is scored by that reward.
"""

_EXPLANATION = "Lines are means over the seeds, small marks are single runs, and the ring is the choice."


def write_trials(params: Params, scores: Scores, chosen: dict[str, Trial], data: str, png: Path) -> None:
    """Write a plot with a panel for each method, and the scores as a CSV file of the same name.

    `chosen` has each method's best trial, and `data` is a phrase that describes the dataset.
    """
    write_text(png.with_suffix(".csv"), csv_table(_table(params, scores, chosen, data)))
    panels = []
    for method, best in chosen.items():
        heading = _heading(params, scores, method)
        panels.append(figures.Panel(heading, caption="", draw=partial(_draw_method, params, scores, best)))
    figures.save_grid(panels, data, png, _EXPLANATION)


def _table(params: Params, scores: Scores, chosen: dict[str, Trial], data: str) -> Table:
    """Return a row for each trial and seed."""
    # The column "own setting" holds the name of the method's second setting.
    rows = [["method", "rate", "own setting", "its value", "seed", "validation", "chosen", "data"]]
    for trial, seed_scores in scores.items():
        second = second_setting(params, trial.entry)
        setting_name = second.key if second else ""
        setting_value = "" if trial.second_value is None else f"{trial.second_value:g}"
        trial_cells = [trial.entry, f"{trial.learning_rate:g}", setting_name, setting_value]
        is_chosen = "true" if trial == chosen[trial.entry] else "false"
        for seed, score in zip(params.tune.seeds, seed_scores, strict=True):
            rows.append([*trial_cells, str(seed), cell(score, digits=4), is_chosen, data])
    return rows


def _heading(params: Params, scores: Scores, method: str) -> str:
    """Return the method's name, with the number of its runs that diverged and so cannot be drawn."""
    diverged = 0
    for trial, seed_scores in scores.items():
        if trial.entry == method:
            diverged += sum(math.isinf(score) for score in seed_scores)
    name = title(method, params.report.labels)
    runs = "run" if diverged == 1 else "runs"
    return f"{name} ({diverged} {runs} diverged)" if diverged else name


def _draw_method(params: Params, scores: Scores, best: Trial, axes: Axes) -> None:
    """Draw one method's scores against the learning rate, with a line per value of its second setting."""
    method = best.entry
    trials = [trial for trial in scores if trial.entry == method]
    styles = figures.series_styles(trial.second_value for trial in trials)
    for setting_value, (colour, marker) in styles.items():
        line = [trial for trial in trials if trial.second_value == setting_value]
        learning_rates = [trial.learning_rate for trial in line]
        run_scores = [scores[trial] for trial in line]  # [learning rates, seeds]
        means = [fmean(seed_scores) for seed_scores in run_scores]
        label = None if setting_value is None else f"{setting_value:g}"
        axes.plot(learning_rates, means, f"-{marker}", color=colour, markersize=4, label=label)
        axes.plot(learning_rates, run_scores, marker, color=colour, markersize=2, alpha=0.4)
    # The ring around the chosen trial.
    axes.plot(best.learning_rate, fmean(scores[best]), "o", color="black", markersize=12, fillstyle="none")

    second = second_setting(params, method)
    if second:
        axes.legend(title=second.title, frameon=False, fontsize="small", title_fontsize="small")
    if params.methods[method].has_reward:
        axes.set_ylabel("validation reward")
    else:
        axes.set_ylabel("validation success, %")
        # Extend the axis to every method's success, so that all panels of success share one vertical range.
        axes.update_datalim([(best.learning_rate, success) for success in _all_successes(params, scores)])
    axes.set_xlabel("learning rate")
    figures.use_log_x(axes)
    figures.add_grid(axes)


def _all_successes(params: Params, scores: Scores) -> list[float]:
    """Return the scores of all runs that are scored by success and did not diverge."""
    successes = []
    for trial, seed_scores in scores.items():
        if not params.methods[trial.entry].has_reward:
            successes += [score for score in seed_scores if math.isfinite(score)]
    return successes
