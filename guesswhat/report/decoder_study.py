"""The study's table and plot."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from guesswhat.config.titles import markdown_text
from guesswhat.evaluation.decoder_study import DECODERS, Measured
from guesswhat.report.markup import csv_text, markdown_table
from guesswhat.storage.formats import write_text

_COLUMNS = {
    "first_1": ("First word %", 1),
    "last_1": ("Last word %", 1),
    "first_4": ("First 4 %", 1),
    "last_4": ("Last 4 %", 1),
    "exact": ("Exact %", 1),
    "ms": ("ms a question", 3),
    "training_s": ("Training s", 0),
    "before_rl": ("Success before RL %", 1),
    "after_rl": ("Success after RL %", 1),
}
_COLOURS = dict(zip(DECODERS, ("#0072B2", "#56B4E9", "#D55E00", "#009E73"), strict=True))


def write_summary(results: list[Measured], data: str, epochs: int, folder: Path) -> str:
    """Write the figures of each seed, their table and the plot. Return the table's page."""
    beams, positions = (
        pd.DataFrame(row for rows in own for row in rows) for own in zip(*results, strict=True)
    )
    for name, frame in (("decoders", beams), ("positions", positions)):
        text = frame.assign(data=csv_text(data)).to_csv(index=False, float_format="%.4f", lineterminator="\n")
        write_text(folder / f"{name}.csv", text)
    columns = {name: form for name, form in _COLUMNS.items() if name in beams}
    table = [["Decoder", "Beam", *(heading for heading, _ in columns.values())]]
    for (beam, decoder), own in beams.sort_values("beam", kind="stable").groupby(
        ["beam", "decoder"], sort=False
    ):
        table.append([str(decoder), str(beam), *(_cell(own[name], n) for name, (_, n) in columns.items())])
    page = (
        f"# Decoders\n\nData: **{markdown_text(data)}**. {epochs} epochs each. Means over "
        f"{beams['seed'].nunique()} seeds on test, ± one standard deviation.\n\n{markdown_table(table)}\n\n"
        "![Accuracy by position with teacher forcing](positions.png)\n"
    )
    write_text(folder / "decoders.md", page)
    _plot(positions, data, folder / "positions.png")
    return page


def _cell(values: "pd.Series[float]", digits: int) -> str:
    return f"{values.mean():.{digits}f}" + (f" ± {values.std():.{digits}f}" if len(values) > 1 else "")


def _plot(positions: pd.DataFrame, data: str, path: Path) -> None:
    figure = Figure(figsize=(10, 4.6), dpi=110, layout="constrained")
    figure.suptitle(f"Next-word accuracy with teacher forcing. Data: {data}", parse_math=False)
    lines = {}
    for backward, axes in enumerate(figure.subplots(1, 2, sharey=True)):
        axes.axvspan(0.5, 1, color="#eeeeee", zorder=0)
        own = positions[positions["backward"] == bool(backward)]
        for (decoder, free), rows in own.groupby(["decoder", "free_partner"], sort=False):
            mean = rows.groupby("position")["accuracy"].mean()
            label = f"{decoder}, other direction predicted" if free else str(decoder)
            [lines[label]] = axes.plot(
                mean, "o--" if free else "o-", color=_COLOURS[str(decoder)], markersize=4
            )
        axes.set(
            title=f"written from {('left to right', 'right to left')[backward]}", xlim=(0, 1), ylim=(0, 102)
        )
        axes.set(xlabel="share of the question written (grey: the word can leak)", ylabel="accuracy, %")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    figure.savefig(path, metadata={"Software": None})
