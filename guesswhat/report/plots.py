"""The report's figures. Each is one panel, so that it can be read on a phone."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from guesswhat.config.settings import SUPERVISED
from guesswhat.data.games.records import ANSWERS
from guesswhat.data.provenance.published import published_curve
from guesswhat.report.colours import colours
from guesswhat.report.published import title
from guesswhat.report.stored import Stored

_MARKERS, _HOT_WORDS = "xosD^vP*<>", 12

_Draw = Callable[[Axes], None]


def curves(stored: Stored) -> pd.DataFrame:
    rows = [
        {"method": method, "seed": seed, **row}
        for (method, seed), run in stored.rl.items()
        for row in run.epochs
    ]
    # Epoch 0 has only some of the measures, so the later epochs decide the order of the columns.
    return pd.DataFrame(rows, columns=list(dict.fromkeys(key for row in rows if row["epoch"] for key in row)))


class Plots:
    def __init__(self, stored: Stored) -> None:
        self.stored, self.curves, self.colours = stored, curves(stored), colours(stored.runs)
        self.markers = dict(zip(stored.runs, cycle(_MARKERS)))  # so that colour is never the only cue

    def write(self, folder: Path) -> dict[str, str]:
        """Write the figures, and return the heading of each one in `plots/` by its name."""
        by_epoch = partial(self._validation, "epoch", "RL epoch")
        pretraining = {name: partial(self._pretraining, name) for name in self.stored.pretraining}
        panels: dict[str, tuple[str, _Draw]] = {
            "epochs": ("Validation success by epoch", by_epoch),
            "games": (
                "Validation success by games played",
                partial(self._validation, "games", "training games"),
            ),
            "seeds": ("Test success of each run", self._seeds),
            "entropy": ("Policy entropy in training", self._entropy),
        }
        if "mean_tau" in self.curves:
            panels["temperatures"] = "Dynamic temperatures", self._temperatures
            panels["hot-words"] = "The words with the highest temperatures", self._hot_words
        panels["questions"] = "Test success by number of questions", self._questions
        panels["objects"] = "Test success by number of objects", self._objects
        panels |= {name: (f"Pretraining: {title(name)}", draw) for name, draw in pretraining.items()}
        panels["confusion"] = "The Oracle on the test questions", self._confusion
        (folder / "plots").mkdir(parents=True, exist_ok=True)
        for name, panel in panels.items():
            self._save([panel], folder / "plots" / f"{name}.png")
        self._save([panels["epochs"], panels["seeds"]], folder / "success.png")
        self._save([panels[name] for name in pretraining], folder / "pretraining.png")
        return {name: heading for name, (heading, _) in panels.items()}

    def _save(self, panels: list[tuple[str, _Draw]], path: Path) -> None:
        figure = Figure(figsize=(5.2 * len(panels), 4.3), dpi=110, layout="constrained")
        figure.suptitle(
            f"Data: {self.stored.data}", fontsize="small", color="#555555", parse_math=False, wrap=True
        )
        for axes, (heading, draw) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
        ):
            axes.spines[["top", "right"]].set_visible(False)
            axes.set_title(heading, fontsize="medium", fontweight="bold")
            draw(axes)
        if (legend := figure.axes[0].get_legend_handles_labels())[0]:
            figure.legend(
                *legend, loc="outside lower center", ncols=3 * len(panels), frameon=False, fontsize="small"
            )
        figure.savefig(path, metadata={"Software": None})

    def _bands(
        self, axes: Axes, frame: pd.DataFrame, x: str, y: str, style: str = "-", label: str = ""
    ) -> None:
        """Draw each method's mean over seeds, in a band from its lowest seed to its highest."""
        for method, own in frame.dropna(subset=y).groupby("method", sort=False):
            band, name = own.groupby(x)[y].agg(["mean", "min", "max"]), str(method)
            axes.plot(
                band["mean"],
                linestyle=style,
                color=self.colours[name],
                label=title(name) + label,
                marker=self.markers[name],
                markersize=4,
                markevery=max(1, len(band) // 10),
            )
            axes.fill_between(
                band.index, band["min"], band["max"], color=self.colours[name], alpha=0.13, lw=0
            )
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        axes.grid(alpha=0.25)

    def _validation(self, x: str, label: str, axes: Axes) -> None:
        before = self.stored.runs[SUPERVISED][0].valid_success
        axes.axhline(before, color=self.colours[SUPERVISED], linestyle="--", label=title(SUPERVISED))
        if x == "epoch" and self.stored.is_real_set:
            self._published(axes)
        self._bands(axes, self.curves, x, "valid_success")
        axes.set(xlabel=f"{label} (mean and range over seeds)", ylabel="success, %")

    def _published(self, axes: Axes) -> None:
        """Draw the authors' curves behind ours, as far as ours go."""
        last, thin = self.curves["epoch"].max(), partial(axes.plot, linestyle=":", linewidth=1.2, zorder=1)
        for method, colour in self.colours.items():
            if curve := {epoch: value for epoch, value in published_curve(method).items() if epoch <= last}:
                thin(list(curve), list(curve.values()), color=colour, label=f"{title(method)}, published")

    def _seeds(self, axes: Axes) -> None:
        runs = self.stored.runs
        for row, (method, own) in enumerate(runs.items()):
            success = [run.success for run in own]
            axes.plot(success, [row] * len(own), self.markers[method], color=self.colours[method], alpha=0.75)
        axes.set_yticks(range(len(runs)), [title(method) for method in runs])
        axes.set(xlabel="success, % (a mark for each seed)", ylim=(len(runs) - 0.5, -0.5))
        axes.grid(alpha=0.25)

    def _entropy(self, axes: Axes) -> None:
        self._bands(axes, self.curves, "epoch", "entropy")
        axes.set(xlabel="RL epoch", ylabel="nats a word, untempered")

    def _temperatures(self, axes: Axes) -> None:
        self._bands(axes, self.curves, "epoch", "highest_tau", "--", ", highest")
        self._bands(axes, self.curves, "epoch", "mean_tau", "-", ", mean over words said")
        axes.axhline(1, color="#000000", linewidth=0.7)
        axes.set(xlabel="RL epoch", ylabel="temperature (1 is untempered)")

    def _hot_words(self, axes: Axes) -> None:
        method = next(method for (method, _), curve in self.stored.rl.items() if curve.temperatures)
        seeds = [curve.temperatures for (own, _), curve in self.stored.rl.items() if own == method]
        taus = np.mean(seeds, 0)
        hottest = np.argsort(-taus, kind="stable")[:_HOT_WORDS][::-1]
        axes.barh(range(len(hottest)), taus[hottest], color=self.colours[method])
        words = [self.stored.vocabulary.words[word] for word in hottest]
        axes.set_yticks(range(len(hottest)), words, parse_math=False)
        axes.set(xlabel=f"{title(method)}, after the last epoch (mean over seeds)")

    def _questions(self, axes: Axes) -> None:
        rows = [
            (run.method, asked, success)
            for run in self.stored.results.runs
            for asked, success in enumerate(run.after_questions, 1)
        ]
        self._bands(axes, pd.DataFrame(rows, columns=["method", "asked", "success"]), "asked", "success")
        axes.set(xlabel="questions allowed before the guess", ylabel="success, %")

    def _objects(self, axes: Axes) -> None:
        counts = np.array([len(game.objects) for game in self.stored.test])
        sizes = np.unique(counts)
        rows = [
            (run.method, size, 100 * self.stored.won(run)[counts == size].mean())
            for run in self.stored.results.runs
            for size in sizes
        ]
        self._bands(axes, pd.DataFrame(rows, columns=["method", "objects", "success"]), "objects", "success")
        axes.plot(sizes, 100 / sizes, ":", color="#000000", label="Chance")
        axes.set(xlabel="objects in the picture", ylabel="success, %")

    def _pretraining(self, name: str, axes: Axes) -> None:
        curve = self.stored.pretraining[name]
        frame = pd.DataFrame(curve.epochs)
        label = f"training (leaks to epoch {curve.leaky_epochs})" if curve.leaky_epochs else "training"
        axes.plot(frame["epoch"], frame["train_loss"], ".--", color="#999999", label=label)
        axes.plot(frame["epoch"], frame["valid_loss"], ".-", color="#000000", label="validation")
        axes.axvline(curve.best_epoch, color="#000000", linestyle=":", linewidth=0.8, label="the epoch kept")
        axes.set(
            xlabel="epoch",
            ylabel="loss (leaks in training; no perplexity)" if curve.leaky_epochs else "cross-entropy",
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.25)

    def _confusion(self, axes: Axes) -> None:
        counts = np.array(self.stored.results.confusion)
        shares = counts / counts.sum(1, keepdims=True).clip(1)
        axes.imshow(shares, cmap="Greys", vmin=0, vmax=1)
        for (row, column), share in np.ndenumerate(shares):
            text, colour = f"{counts[row, column]:,}\n{share:.0%}", "white" if share > 0.5 else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour)
        axes.set_xticks(range(len(ANSWERS)), ANSWERS)
        axes.set_yticks(range(len(ANSWERS)), ANSWERS)
        axes.set(xlabel="the Oracle's answer (% of the row)", ylabel="the recorded answer")
