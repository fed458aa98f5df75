"""`make benchmark`: measure the first table under "Speed" in docs/development.md, as Markdown."""

from collections.abc import Iterator
from pathlib import Path

import click
import torch

from benchmarks import features, pretraining, scaling, selfplay
from benchmarks.workload import Workload
from guesswhat.device import pick_device

Rows = Iterator[tuple[str, str]]  # what was measured, and the result


def rows(shrink: int, questions: Path | None) -> Rows:
    """Yield each row as soon as it is measured. `shrink` divides the sizes, to try the benchmarks out."""
    yield from _training_rows(Workload(shrink=shrink), "invented questions")
    if questions:
        yield from _training_rows(Workload(shrink=shrink, questions=questions), "given questions")

    extraction = features.measure(pictures=max(1, 32 // shrink))
    measured = f"{extraction['speedup']:.2f}x ({extraction['pictures_per_s']:.1f} pictures/s)"
    yield "Speed of `features` over VGG-16 alone", measured

    games = scaling.REAL_GAMES // shrink**2
    cost = scaling.measure(games)
    yield f"`prepare` on {games:,} games", f"{cost['seconds']:.1f} s, {cost['megabytes']:.0f} MB"


def _training_rows(work: Workload, questions: str) -> Rows:
    """Yield the rows on the RL step and on QGen's pretraining. `questions` describes what is asked."""
    step = selfplay.measure(work)
    seconds = step["step_s"]
    reference = f"the reference takes {seconds['padded']:.2f} s padded, {seconds['packed']:.2f} s packed"
    measured = f"{step['speedup']:.2f}x ({seconds['engine']:.2f} s; {reference})"
    yield f"Speed of an RL step over the reference, {questions}", measured

    arithmetic = f"{step['step_gflop']:.0f} GFLOP at {step['product_gflop_per_s']:.0f} GFLOP/s"
    measured = f"{seconds['engine'] / step['floor_s']:.2f}x ({arithmetic})"
    yield "Its time over that of its matrix products alone", measured

    qgen = pretraining.measure(work)
    measured = f"{qgen['speedup']:.2f}x ({qgen['step_s']:.2f} s against {qgen['reference_s']:.2f} s)"
    yield f"Speed of QGen's pretraining over the reference, {questions}", measured


@click.command()
@click.option("--questions", type=click.Path(exists=True, path_type=Path), help="Also ask these, one a line.")
@click.option("--shrink", default=1, hidden=True)
def main(questions: Path | None, shrink: int) -> None:
    """Measure speed and memory on the CPU."""
    pick_device("cpu")  # this also sets the CPU up as training does
    click.echo(f"torch {torch.__version__}, {torch.get_num_threads()} threads\n")
    click.echo("| What | Measured |\n|---|---|")
    for what, measured in rows(shrink, questions):
        click.echo(f"| {what} | {measured} |")


if __name__ == "__main__":
    main()
