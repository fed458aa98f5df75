"""The table and the plot of the decoder study, for stages/study.py.

The study trains QGen, the question generator, to write left to right, right to left, or in both directions
at once, and measures how well each such decoder reproduces the dataset's test questions. The measuring
is in evaluation/decoder_study.py.
"""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from guesswhat.config.titles import markdown_text
from guesswhat.evaluation.decoder_study import DECODERS, DecoderResults
from guesswhat.report import figures
from guesswhat.report.cells import Table
from guesswhat.report.markup import csv_frame, csv_text, markdown_table
from guesswhat.storage.formats import write_text


class _MeasureColumn(NamedTuple):
    measure: str  # its name in decoders.csv
    heading: str
    digits: int


# The first five compare a decoded question with the dataset's: its first or last 1 or 4 words, or all of it.
_COLUMNS = (
    _MeasureColumn("first_1", "First word %", digits=1),
    _MeasureColumn("last_1", "Last word %", digits=1),
    _MeasureColumn("first_4", "First 4 %", digits=1),
    _MeasureColumn("last_4", "Last 4 %", digits=1),
    _MeasureColumn("exact", "Exact %", digits=1),
    _MeasureColumn("ms", "ms a question", digits=3),
    _MeasureColumn("training_s", "Training s", digits=0),
    _MeasureColumn("before_rl", "Success before RL %", digits=1),
    _MeasureColumn("after_rl", "Success after RL %", digits=1),
)


def write_summary(results: list[DecoderResults], data: str, epochs: int, folder: Path) -> str:
    """Write each seed's measures as CSV, their means as decoders.md, and a plot. Return decoders.md's text.

    `results` has an item for each decoder and seed, and `data` describes the games in words.
    """
    beam_rows = []
    position_rows = []
    for result in results:
        beam_rows += result.beams
        position_rows += result.positions
    beams = pd.DataFrame(beam_rows)  # a row for each decoder, seed and beam width
    positions = pd.DataFrame(position_rows)  # a row for each decoder, seed, direction and word position
    write_text(folder / "decoders.csv", csv_frame(beams.assign(data=csv_text(data))))
    write_text(folder / "positions.csv", csv_frame(positions.assign(data=csv_text(data))))

    page = (
        f"# Decoders\n\nData: **{markdown_text(data)}**. {epochs} epochs each. Means over "
        f"{beams['seed'].nunique()} seeds on test, ± one standard deviation.\n\n"
        f"{markdown_table(_table_of_means(beams))}\n\n"
        "![Accuracy by position with teacher forcing](positions.png)\n"
    )
    write_text(folder / "decoders.md", page)

    panels = [
        figures.Panel(
            heading=f"Teacher forcing, {direction}",
            caption="",
            draw=partial(_draw_accuracy, positions, backward=backward),
        )
        for direction, backward in (("left to right", False), ("right to left", True))
    ]
    figures.save(panels, data, folder / "positions.png")
    return page


def _table_of_means(beams: pd.DataFrame) -> Table:
    """Return a row for each beam width and decoder, with each measure's mean over the seeds."""
    # A study on a file of dialogues plays no games, and so lacks the columns of success.
    columns = [column for column in _COLUMNS if column.measure in beams]
    table = [["Decoder", "Beam"] + [column.heading for column in columns]]
    narrowest_first = beams.sort_values("beam", kind="stable")
    for (beam, decoder), seed_rows in narrowest_first.groupby(["beam", "decoder"], sort=False):
        cells = [_mean_and_deviation(seed_rows[column.measure], column.digits) for column in columns]
        table.append([str(decoder), str(beam), *cells])
    return table


def _mean_and_deviation(values: "pd.Series[float]", digits: int) -> str:
    text = f"{values.mean():.{digits}f}"
    if len(values) > 1:
        text += f" ± {values.std():.{digits}f}"
    return text


def _draw_accuracy(positions: pd.DataFrame, axes: Axes, *, backward: bool) -> None:
    """Plot the next-word accuracy along a question, written right to left if `backward`, else left to right.

    A bidirectional decoder writes from both ends at once, and each direction sees the words that the other
    direction has read. With teacher forcing those are the true words. So once a direction is past the middle,
    the other has already read the word to be predicted, and can leak it. A dashed line (`free_partner`) shows
    the accuracy without this leak, when the other direction reads its own predictions instead.
    """
    styles = figures.series_styles(DECODERS)
    axes.axvspan(0.5, 1, color="#eeeeee", zorder=0)
    for (decoder, free_partner), rows in positions.groupby(["decoder", "free_partner"], sort=False):
        # A decoder that lacks this direction gives an empty line, which still puts it into the legend.
        in_direction = rows[rows["backward"] == backward]
        accuracy = in_direction.groupby("position")["accuracy"].mean()  # the mean over the seeds
        style = styles[str(decoder)]
        axes.plot(
            accuracy,
            color=style.colour,
            marker=style.marker,
            markersize=4,
            linestyle="--" if free_partner else "-",
            label=f"{decoder}, other direction predicted" if free_partner else str(decoder),
        )
    axes.set(xlabel="share of the question written (grey: the word can leak)", xlim=(0, 1))
    axes.set(ylabel="next-word accuracy, %", ylim=(0, 102))
    figures.add_grid(axes)
