"""The report's figures. Each is one panel, so that it can be read on a phone."""

from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from guesswhat.config.settings import SUPERVISED
from guesswhat.config.titles import title
from guesswhat.data.published import published_curve
from guesswhat.data.records import ANSWERS
from guesswhat.report.figures import Panel, colours, save
from guesswhat.report.stored import Stored

_MARKERS, _HOT_WORDS, _MANY_SEEDS, _CROWD = "xosD^vP*<>", 12, 8, 5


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
        self.stored, self.curves = stored, curves(stored)
        self.colours = colours(stored.runs)
        self.markers = dict(zip(stored.runs, cycle(_MARKERS)))  # so that colour is never the only cue
        self.is_many = max(map(len, stored.runs.values())) >= _MANY_SEEDS

    def write(self, folder: Path, differences: Panel | None) -> dict[str, Panel]:
        """Write all the figures, and return each one of `plots/` by its name."""
        panels = ({"differences": differences} if differences else {}) | self._panels()
        for name, panel in panels.items():
            save([panel], self.stored.data, folder / "plots" / f"{name}.png", with_pdf=True)
        save([panels["epochs"], panels["seeds"]], self.stored.data, folder / "success.png")
        save([panels[name] for name in self.stored.pretraining], self.stored.data, folder / "pretraining.png")
        return panels

    def _panels(self) -> dict[str, Panel]:
        held = "the middle half of" if self.is_many else "all"
        band = f"Lines are means over seeds, and bands hold {held} the seeds." * (self.stored.seeds > 1)
        shown = self.curves[self.curves["method"].isin(self.stored.distinct)].dropna(axis=1, how="all")
        panels = {
            "epochs": Panel(
                "Validation success by epoch",
                f"Greedy success on the validation games after each epoch of RL. {band}",
                partial(self._validation, "epoch", "RL epoch"),
            ),
            "games": Panel(
                "Validation success by games played",
                f"Greedy success on the validation games against the training games played. {band}",
                partial(self._validation, "games", "training games"),
            ),
            "seeds": Panel(
                "Test success of each run", "Greedy test success, with a mark for each seed.", self._seeds
            ),
            "entropy": Panel(
                "Policy entropy in training",
                f"The entropy of QGen's untempered distribution, along the training games. {band}",
                self._entropy,
            ),
        }
        if "valid_reward" in shown:
            caption = f"Each entry's own reward on the validation games, by which its epoch is chosen. {band}"
            panels["reward"] = Panel("Validation reward by epoch", caption, self._reward)
        if self.stored.noise_levels[1:]:
            caption = (
                f"Greedy test success when a share of the Oracle's Yes and No answers is flipped. {band}"
            )
            panels["noise"] = Panel("Test success by the Oracle's noise", caption, self._noise)
        if "mean_tau" in shown:
            caption = f"The temperatures that the dynamic schedule chose. {band}"
            panels["temperatures"] = Panel("Dynamic temperatures", caption, self._temperatures)
            caption = (
                "The words that the dynamic schedule gave the highest temperatures, after the last epoch."
            )
            panels["hot-words"] = Panel("The words with the highest temperatures", caption, self._hot_words)
        caption = f"Greedy test success if the Guesser must guess after so many questions. {band}"
        panels["questions"] = Panel("Test success by number of questions", caption, self._questions)
        caption = f"Greedy test success by the number of objects to choose from. {band}"
        panels["objects"] = Panel("Test success by number of objects", caption, self._objects)
        whose = ", for the first seed" * (self.stored.seeds > 1)
        for name in self.stored.pretraining:
            caption = f"{title(name)}: the loss on the recorded games in pretraining{whose}."
            panels[name] = Panel(f"Pretraining: {title(name)}", caption, partial(self._pretraining, name))
        caption = f"The Oracle's answers to the recorded test questions, against the recorded answers{whose}."
        return panels | {"confusion": Panel("The Oracle on the test questions", caption, self._confusion)}

    def _bands(
        self, axes: Axes, frame: pd.DataFrame, x: str, y: str, style: str = "-", label: str = ""
    ) -> None:
        """Draw each method's mean over seeds, in a band of all the seeds, or of the middle half of many."""
        frame = frame.dropna(subset=y)
        names = [name for name in self.stored.distinct if name in set(frame["method"])]
        papers = {SUPERVISED, *self.stored.papers}
        for name in names:
            seeds = frame[frame["method"] == name].groupby(x)[y]
            # The paper's methods lie on top. In a crowd, the others are also thin, and have no band.
            is_faint = name not in papers and len(names) > _CROWD and not self.stored.settings.methods
            low, high = map(seeds.quantile, (0.25, 0.75) if self.is_many else (0, 1))
            axes.plot(
                seeds.mean(),
                linestyle=style,
                color=self.colours[name],
                linewidth=0.8 if is_faint else 1.8,
                zorder=3 if name in papers else 2,
                label=self.stored.title(name) + label,
                marker=self.markers[name],
                markersize=2.5 if is_faint else 4,
                markevery=max(1, len(low) // 10),
            )
            if not is_faint:
                axes.fill_between(low.index, low, high, color=self.colours[name], alpha=0.13, lw=0)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        axes.grid(alpha=0.25)

    def _validation(self, x: str, label: str, axes: Axes) -> None:
        before = float(np.mean([run.valid_success for run in self.stored.runs[SUPERVISED]]))
        if SUPERVISED in self.stored.shown:
            axes.axhline(
                before, color=self.colours[SUPERVISED], linestyle="--", label=self.stored.title(SUPERVISED)
            )
        if x == "epoch" and self.stored.is_real_set:
            self._published(axes)
        self._bands(axes, self.curves, x, "valid_success")
        spread = f" (mean and {'middle half' if self.is_many else 'range'} of the seeds)"
        axes.set(xlabel=label + spread * (self.stored.seeds > 1), ylabel="success, %")

    def _published(self, axes: Axes) -> None:
        """Draw the authors' curves behind ours, as far as ours go."""
        last, thin = self.curves["epoch"].max(), partial(axes.plot, linestyle=":", linewidth=1.2, zorder=1)
        for method in self.stored.distinct:
            if curve := {epoch: value for epoch, value in published_curve(method).items() if epoch <= last}:
                thin(
                    list(curve),
                    list(curve.values()),
                    color=self.colours[method],
                    label=f"{self.stored.title(method)}, published",
                )

    def _seeds(self, axes: Axes) -> None:
        runs = self.stored.shown
        for row, (method, own) in enumerate(runs.items()):
            success = [run.success for run in own]
            axes.plot(success, [row] * len(own), self.markers[method], color=self.colours[method], alpha=0.75)
        axes.set_yticks(range(len(runs)), [self.stored.title(method) for method in runs])
        axes.set(xlabel="success, % (a mark for each seed)", ylim=(len(runs) - 0.5, -0.5))
        axes.grid(alpha=0.25)

    def _entropy(self, axes: Axes) -> None:
        self._bands(axes, self.curves, "epoch", "entropy")
        axes.set(xlabel="RL epoch", ylabel="nats a word, untempered")

    def _reward(self, axes: Axes) -> None:
        self._bands(axes, self.curves, "epoch", "valid_reward")
        axes.set(xlabel="RL epoch", ylabel="reward a game; each entry has its own")

    def _noise(self, axes: Axes) -> None:
        runs = self.stored.results.runs
        rows = [
            (run.method, 100 * level, own) for run in runs for level, own in self.stored.by_noise(run).items()
        ]
        self._bands(axes, pd.DataFrame(rows, columns=["method", "noise", "success"]), "noise", "success")
        axes.set(xlabel="Yes and No answers flipped, %", ylabel="success, %")

    def _temperatures(self, axes: Axes) -> None:
        self._bands(axes, self.curves, "epoch", "highest_tau", "--", ", highest")
        self._bands(axes, self.curves, "epoch", "mean_tau", "-", ", mean over words said")
        axes.axhline(1, color="#000000", linewidth=0.7)
        axes.set(xlabel="RL epoch", ylabel="temperature (1 is untempered)")

    def _hot_words(self, axes: Axes) -> None:
        method = next(
            method
            for (method, _), curve in self.stored.rl.items()
            if curve.temperatures and method in self.stored.distinct
        )
        seeds = [curve.temperatures for (own, _), curve in self.stored.rl.items() if own == method]
        taus = np.mean(seeds, 0)
        hottest = np.argsort(-taus, kind="stable")[:_HOT_WORDS][::-1]
        axes.barh(range(len(hottest)), taus[hottest], color=self.colours[method])
        words = [self.stored.vocabulary.words[word] for word in hottest]
        axes.set_yticks(range(len(hottest)), words)
        axes.set(xlabel=f"{self.stored.title(method)}, after the last epoch (mean over seeds)")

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
