"""Every CPU benchmark, as one Markdown table."""

from collections.abc import Iterator
from pathlib import Path

import click
import torch

from benchmarks import features, pretraining, scaling, selfplay
from benchmarks.workload import Workload
from guesswhat.device import pick_device


def rows(shrink: int, questions: Path | None) -> Iterator[tuple[str, str]]:
    workloads = {"invented": Workload(shrink=shrink)}
    if questions:
        workloads["given"] = Workload(shrink=shrink, questions=questions)
    for kind, work in workloads.items():
        step = selfplay.against_plain(work)
        took, floor = step["step_s"]["engine"], step["floor_s"]
        reference = f"{step['step_s']['padded']:.2f} s padded, {step['step_s']['packed']:.2f} s packed"
        measured = f"{step['speedup']:.2f}x ({took:.2f} s; the reference takes {reference})"
        yield f"Speed of an RL step over the reference, {kind} questions", measured
        arithmetic = f"{step['step_gflop']:.0f} GFLOP at {step['product_gflop_per_s']:.0f} GFLOP/s"
        yield "Its time over that of its matrix products alone", f"{took / floor:.2f}x ({arithmetic})"
        qgen = pretraining.against_plain(work)
        measured = f"{qgen['speedup']:.2f}x ({qgen['step_s']:.2f} s against {qgen['plain_s']:.2f} s)"
        yield f"Speed of QGen's pretraining over the reference, {kind} questions", measured

    invented = workloads["invented"]
    yield "Speed of the fast engine over the plain one", f"{selfplay.against_plain_engine(invented):.2f}x"
    costs = selfplay.against_reinforce(invented)
    yield "Time of Parallel-TPG's step over REINFORCE's", f"{costs['parallel']:.2f}x"
    yield "Time of Dynamic-TPG's step over REINFORCE's", f"{costs['dynamic']:.3f}x"

    for name, pictures in (("vgg16", 32), ("resnet18", 128)):
        rate = features.against_backbone(name, max(1, pictures // shrink))
        measured = f"{rate['share']:.2f}x ({rate['pictures_per_s']:.1f} pictures/s)"
        yield f"Speed of `features` over {name} alone", measured

    games = scaling.REAL_GAMES // shrink**2
    tenth, whole = scaling.measure(games // 10), scaling.measure(games)
    yield f"`prepare` on {games:,} games", f"{whole['prepare']['s']:.1f} s, {whole['prepare']['mb']:.0f} MB"
    for stage, few in tenth.items():
        many = whole[stage]
        measured = f"{many['s'] / few['s']:.1f}x the time; {few['mb']:.0f} to {many['mb']:.0f} MB"
        yield f"`{stage}` at ten times the games", measured


@click.command()
@click.option("--questions", type=click.Path(exists=True, path_type=Path), help="Also ask these, one a line.")
@click.option("--shrink", default=1, hidden=True)
def main(questions: Path | None, shrink: int) -> None:
    """Measure speed and memory on the CPU."""
    pick_device("cpu")
    click.echo(f"torch {torch.__version__}, {torch.get_num_threads()} threads\n")
    click.echo("| What | Measured |\n|---|---|")
    for row in rows(shrink, questions):
        click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
