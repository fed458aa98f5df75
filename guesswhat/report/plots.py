"""The report's plots, for build.py: learning curves, test success, temperatures, and pretraining.

Each plot is a file of its own in reports/plots/, so that it can be read on a phone. `Plots.panels` lists them
with their captions, and names the function that draws each. A new plot also needs its name in files.py.

The players are QGen, which asks; the Oracle, which answers; and the Guesser, which picks an object. The
supervised agent is the one before any RL. In greedy play, no word is sampled. Recorded games are the
dataset's own. Everything is drawn from a `StoredResults` (stored.py), which holds a study's saved results.
Its `rl` has the learning curves, and its `plotted_runs` has the runs to plot, by method: all but REINFORCE's
reruns.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from guesswhat.config.settings import SUPERVISED
from guesswhat.config.titles import title
from guesswhat.data.published import published_curve
from guesswhat.data.records import ANSWERS
from guesswhat.report import length
from guesswhat.report.figures import Panel, add_grid, method_styles, save, use_log_x
from guesswhat.report.files import LOGGED_PREFIX
from guesswhat.report.side_by_side import draw_all
from guesswhat.report.stored import StoredResults
from guesswhat.storage.curve import RL_COLUMNS

# The band around a curve spans all the seeds. With this many seeds or more, it spans their quartiles instead.
_MANY_SEEDS = 8
_MOST_FULL_CURVES = 5  # with more methods than this, those that are not the paper's are drawn faintly
_MARKERS_PER_CURVE = 10
_HOTTEST_WORDS = 12  # how many words the plot of the highest temperatures shows


def rl_curves(stored: StoredResults) -> pd.DataFrame:
    """Return the learning curves of all RL runs, with a row for each method, seed and epoch."""
    rows = []
    for (method, seed), curve in stored.rl.items():
        rows += [{"method": method, "seed": seed, **measures} for measures in curve.epochs]
    # Epoch 0 is measured before training, and has only some of the measures. So the later epochs decide the
    # order of the columns.
    columns: list[str] = []
    for row in rows:
        if row["epoch"] != 0:
            columns += [name for name in row if name not in columns]
    return pd.DataFrame(rows, columns=columns)


class Plots:
    """Draws the plots of one study. A method has the same colour and marker in all of them."""

    def __init__(self, stored: StoredResults) -> None:
        self.stored = stored
        self.curves = rl_curves(stored)
        self.styles = method_styles(stored.runs)
        self.has_many_seeds = any(len(runs) >= _MANY_SEEDS for runs in stored.runs.values())

    def write(self, folder: Path, differences: Panel | None) -> dict[str, Panel]:
        """Save each plot, and two figures that combine several. Return the plots by name, in page order.

        `differences` is the plot from differences.py, which comes first if the study has one.
        """
        panels = self.panels()
        if differences:
            panels = {"differences": differences} | panels
        data = self.stored.data
        pretraining = [panels[model] for model in self.stored.pretraining]
        drawings = [
            partial(save, [panels["epochs"], panels["seeds"]], data, folder / "success.png"),
            partial(save, pretraining, data, folder / "pretraining.png"),
        ]
        for name, panel in panels.items():
            drawings.append(partial(save, [panel], data, folder / "plots" / f"{name}.png", with_pdf=True))
        draw_all(drawings)
        return panels

    def panels(self) -> dict[str, Panel]:
        """Return every plot that the study has the measures for, by the name of its file."""
        band_note = ""
        seed_note = ""
        if self.stored.seeds > 1:
            extent = "the middle half of" if self.has_many_seeds else "all"
            band_note = f"Lines are means over seeds, and bands hold {extent} the seeds."
            seed_note = ", for the first seed"

        no_curve = "An agent that does not learn by RL has no curve. " if self.stored.questioners else ""
        panels = {}
        panels["epochs"] = Panel(
            "Validation success by epoch",
            "Success on the validation games during RL, when QGen takes its likeliest words. "
            f"{no_curve}{band_note}",
            partial(self._validation, "epoch", "RL epoch"),
        )
        panels["games"] = Panel(
            "Validation success by games played",
            f"Greedy success on the validation games against the training games played. {band_note}",
            partial(self._validation, "games", "training games"),
        )
        if length.is_long(self.stored):
            panels["best-by-updates"] = Panel(
                "Success of the best epoch so far",
                "Greedy validation success of the agent that a run would keep if it ended after so many "
                f"updates. {band_note}",
                self._best_by_updates,
            )
            panels["last-by-updates"] = Panel(
                "Success of the latest epoch",
                f"Greedy validation success of the agent as it was after so many updates. {band_note}",
                partial(self._by_updates, self.curves, "valid_success"),
            )
        panels["seeds"] = Panel(
            "Test success of each run",
            "Greedy test success, with a mark for each run.",
            self._success_of_each_run,
        )
        panels["entropy"] = Panel(
            "Policy entropy in training",
            f"How random QGen's choice of words is in training, before any temperature. {band_note}",
            self._entropy,
        )
        if self._was_measured("valid_reward"):
            panels["reward"] = Panel(
                "Validation reward by epoch",
                f"Each method's own reward on the validation games, which picks its best epoch. {band_note}",
                self._reward,
            )
        if len(self.stored.noise_levels) > 1:
            panels["noise"] = Panel(
                "Test success by the Oracle's noise",
                "Greedy test success when a share of the Oracle's Yes and No answers is flipped. "
                + band_note,
                self._success_by_noise,
            )
        if self._was_measured("mean_tau"):
            panels["temperatures"] = Panel(
                "Dynamic temperatures",
                f"The temperatures of the methods that choose one for each word. {band_note}",
                self._temperatures,
            )
            panels["hot-words"] = Panel(
                "The words with the highest temperatures",
                "The words that give the highest temperature when they are QGen's likeliest word.",
                self._hottest_words,
            )
        for column in self.curves.columns:
            if column not in RL_COLUMNS and self._was_measured(column):
                panels[LOGGED_PREFIX + column] = Panel(
                    f"Logged by the learner: {column}",
                    f"Each epoch's mean of what a method's learner has logged as {column}. {band_note}",
                    partial(self._logged, column),
                )
        panels["questions"] = Panel(
            "Test success by number of questions",
            f"Greedy test success if the Guesser must guess after so many questions. {band_note}",
            self._success_by_questions,
        )
        panels["objects"] = Panel(
            "Test success by number of objects",
            f"Greedy test success by the number of objects to choose from. {band_note}",
            self._success_by_objects,
        )
        for model in self.stored.pretraining:
            panels[model] = Panel(
                f"Pretraining: {title(model)}",
                f"{title(model)}: the loss on the recorded games in pretraining{seed_note}.",
                partial(self._pretraining, model),
            )
        panels["confusion"] = Panel(
            "The Oracle on the test questions",
            f"The Oracle's answers to the recorded test questions, against the recorded answers{seed_note}.",
            self._confusion,
        )
        return panels

    def _was_measured(self, column: str) -> bool:
        """Tell whether the curve of any plotted method has a value in this column."""
        plotted = self.curves[self.curves["method"].isin(self.stored.plotted_runs)]
        return column in plotted and bool(plotted[column].notna().any())

    def _draw_methods(
        self, axes: Axes, frame: pd.DataFrame, x: str, y: str, linestyle: str = "-", label_suffix: str = ""
    ) -> None:
        """Draw a line for each method: the mean of column `y` over its seeds, in a band of their spread.

        `frame` has a column "method", and a row for each method, seed and value of column `x`.
        """
        frame = frame.dropna(subset=y)
        methods = [method for method in self.stored.plotted_runs if method in set(frame["method"])]
        papers_methods = {SUPERVISED, *self.stored.paper_methods}
        # Methods that the user chose in `report.methods` are all drawn in full, however many they are.
        is_crowded = len(methods) > _MOST_FULL_CURVES and not self.stored.settings.methods
        low_quantile, high_quantile = (0.25, 0.75) if self.has_many_seeds else (0, 1)
        for method in methods:
            values = frame[frame["method"] == method].groupby(x)[y]  # the seeds' values at each x
            means = values.mean()
            style = self.styles[method]
            is_faint = is_crowded and method not in papers_methods
            axes.plot(
                means,
                linestyle=linestyle,
                color=style.colour,
                linewidth=0.8 if is_faint else 1.8,
                zorder=3 if method in papers_methods else 2,  # the paper's methods lie on top
                label=self.stored.title(method) + label_suffix,
                marker=style.marker,
                markersize=2.5 if is_faint else 4,
                markevery=max(1, len(means) // _MARKERS_PER_CURVE),
            )
            if not is_faint:
                low = values.quantile(low_quantile)
                high = values.quantile(high_quantile)
                axes.fill_between(means.index, low, high, color=style.colour, alpha=0.13, linewidth=0)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        add_grid(axes)

    def _validation(self, x: str, x_label: str, axes: Axes) -> None:
        """Draw validation success against "epoch" or "games". A dashed line is the success before RL."""
        if SUPERVISED in self.stored.shown_runs:
            before_rl = float(np.mean([run.valid_success for run in self.stored.runs[SUPERVISED]]))
            colour = self.styles[SUPERVISED].colour
            axes.axhline(before_rl, color=colour, linestyle="--", label=self.stored.title(SUPERVISED))
        # The published curves are comparable only on the full GuessWhat?! dataset.
        if x == "epoch" and self.stored.is_real_set:
            self._published_curves(axes)
        self._draw_methods(axes, self.curves, x, "valid_success")
        if self.stored.seeds > 1:
            extent = "middle half" if self.has_many_seeds else "range"
            x_label += f" (mean and {extent} of the seeds)"
        axes.set(xlabel=x_label, ylabel="success, %")

    def _best_by_updates(self, axes: Axes) -> None:
        # `self.curves` has the rows of all the runs, one run after another, in this same order.
        best = [success for curve in self.stored.rl.values() for success in length.best_so_far(curve)]
        self._by_updates(self.curves.assign(best=best), "best", axes)

    def _by_updates(self, frame: pd.DataFrame, column: str, axes: Axes) -> None:
        """Draw success against the updates. A logarithmic axis leaves room for the early differences."""
        self._draw_methods(axes, frame[frame["updates"] > 0], "updates", column)
        use_log_x(axes)
        axes.set(xlabel="updates", ylabel="validation success, %")

    def _published_curves(self, axes: Axes) -> None:
        """Draw the validation curves of the paper's authors behind ours, up to our last epoch."""
        last_epoch = self.curves["epoch"].max()
        for method in self.stored.plotted_runs:
            success_by_epoch = published_curve(method)
            epochs = [epoch for epoch in success_by_epoch if epoch <= last_epoch]
            if epochs:
                axes.plot(
                    epochs,
                    [success_by_epoch[epoch] for epoch in epochs],
                    linestyle=":",
                    linewidth=1.2,
                    zorder=1,
                    color=self.styles[method].colour,
                    label=f"{self.stored.title(method)}, published",
                )

    def _success_of_each_run(self, axes: Axes) -> None:
        """Draw a row for each method, with a mark at each seed's test success."""
        runs_by_method = self.stored.shown_runs
        for row, (method, runs) in enumerate(runs_by_method.items()):
            style = self.styles[method]
            successes = [run.success for run in runs]
            axes.plot(successes, [row] * len(runs), style.marker, color=style.colour, alpha=0.75)
        row_count = len(runs_by_method)
        axes.set_yticks(range(row_count), [self.stored.title(method) for method in runs_by_method])
        axes.set_ylim(row_count - 0.5, -0.5)  # the first row is at the top
        axes.set_xlabel("success, % (a mark for each run)")
        add_grid(axes)

    def _entropy(self, axes: Axes) -> None:
        self._draw_methods(axes, self.curves, x="epoch", y="entropy")
        axes.set(xlabel="RL epoch", ylabel="entropy, in nats per word")

    def _logged(self, column: str, axes: Axes) -> None:
        self._draw_methods(axes, self.curves, x="epoch", y=column)
        axes.set(xlabel="RL epoch", ylabel=column)

    def _reward(self, axes: Axes) -> None:
        self._draw_methods(axes, self.curves, x="epoch", y="valid_reward")
        axes.set(xlabel="RL epoch", ylabel="reward per game")

    def _success_by_noise(self, axes: Axes) -> None:
        """Draw test success against the percentage of the Oracle's answers that are flipped."""
        rows = []
        for run in self.stored.results.runs:
            for level, success in self.stored.by_noise(run).items():
                rows.append({"method": run.method, "noise": 100 * level, "success": success})
        self._draw_methods(axes, pd.DataFrame(rows), x="noise", y="success")
        axes.set(xlabel="Yes and No answers flipped, %", ylabel="success, %")

    def _temperatures(self, axes: Axes) -> None:
        """Draw the highest and the mean temperature (tau) of the methods that choose one for each word."""
        self._draw_methods(
            axes, self.curves, "epoch", "highest_tau", linestyle="--", label_suffix=", highest"
        )
        self._draw_methods(axes, self.curves, "epoch", "mean_tau", label_suffix=", mean over words said")
        axes.axhline(1, color="black", linewidth=0.7)
        axes.set(xlabel="RL epoch", ylabel="temperature (1 is untempered)")

    def _hottest_words(self, axes: Axes) -> None:
        """Draw the words with the highest temperatures, for the first method with per-word temperatures."""
        method = next(
            method
            for (method, _), curve in self.stored.rl.items()
            if curve.temperatures and method in self.stored.plotted_runs
        )
        by_seed = [curve.temperatures for (name, _), curve in self.stored.rl.items() if name == method]
        temperatures = np.mean(by_seed, axis=0)  # [vocabulary]
        hottest = np.argsort(-temperatures, kind="stable")[:_HOTTEST_WORDS]
        hottest = hottest[::-1]  # the bars are drawn from the bottom up
        axes.barh(range(len(hottest)), temperatures[hottest], color=self.styles[method].colour)
        axes.set_yticks(range(len(hottest)), [self.stored.vocabulary.words[token] for token in hottest])
        label = f"temperature in {self.stored.title(method)}, after the last epoch"
        axes.set_xlabel(f"{label} (mean over seeds)" if self.stored.seeds > 1 else label)

    def _success_by_questions(self, axes: Axes) -> None:
        """Draw test success against the number of questions after which the Guesser must guess."""
        rows = []
        for run in self.stored.results.runs:
            for asked, success in enumerate(run.after_questions, start=1):
                rows.append((run.method, asked, success))
        frame = pd.DataFrame(rows, columns=["method", "asked", "success"])
        self._draw_methods(axes, frame, x="asked", y="success")
        axes.set(xlabel="questions allowed before the guess", ylabel="success, %")

    def _success_by_objects(self, axes: Axes) -> None:
        """Draw test success against the number of objects in a game, beside that of a random guess."""
        object_counts = np.array([len(game.objects) for game in self.stored.test])  # [test games]
        distinct_counts = np.unique(object_counts)
        rows = []
        for run in self.stored.results.runs:
            won = self.stored.won(run)  # [test games]
            for count in distinct_counts:
                success = 100 * won[object_counts == count].mean()
                rows.append({"method": run.method, "objects": count, "success": success})
        self._draw_methods(axes, pd.DataFrame(rows), x="objects", y="success")
        axes.plot(distinct_counts, 100 / distinct_counts, ":", color="black", label="Chance")
        axes.set(xlabel="objects in the picture", ylabel="success, %")

    def _pretraining(self, model: str, axes: Axes) -> None:
        """Draw the training and validation loss of the Oracle, the Guesser or QGen."""
        curve = self.stored.pretraining[model]
        frame = pd.DataFrame(curve.epochs)
        # In its first `leaky_epochs`, each direction of a bidirectional QGen sees the true words that the
        # other direction has read. Those include words that it must predict, so the loss looks too good.
        if curve.leaky_epochs:
            training_label = f"training (leaks to epoch {curve.leaky_epochs})"
            loss_label = "loss (leaks in training; no perplexity)"
        else:
            training_label = "training"
            loss_label = "cross-entropy"
        axes.plot(frame["epoch"], frame["train_loss"], ".--", color="#999999", label=training_label)
        axes.plot(frame["epoch"], frame["valid_loss"], ".-", color="black", label="validation")
        axes.axvline(curve.best_epoch, color="black", linestyle=":", linewidth=0.8, label="the epoch kept")
        axes.set(xlabel="epoch", ylabel=loss_label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        add_grid(axes)

    def _confusion(self, axes: Axes) -> None:
        """Draw the Oracle's confusion matrix, shaded by each cell's share of its row."""
        counts = np.array(self.stored.results.confusion)  # [recorded answer, the Oracle's answer]
        shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        axes.imshow(shares, cmap="Greys", vmin=0, vmax=1)
        for (row, column), share in np.ndenumerate(shares):
            text = f"{counts[row, column]:,}\n{share:.0%}"
            colour = "white" if share > 0.5 else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour)
        axes.set_xticks(range(len(ANSWERS)), ANSWERS)
        axes.set_yticks(range(len(ANSWERS)), ANSWERS)
        axes.set(xlabel="the Oracle's answer (% of the row)", ylabel="the recorded answer")
