"""Every CPU benchmark, as one Markdown table."""

from collections.abc import Iterator
from pathlib import Path

import click
import torch

from benchmarks import features, pretraining, scaling, selfplay
from benchmarks.workload import Workload
from guesswhat.device import pick_device


def rows(shrink: int, questions: Path | None) -> Iterator[tuple[str, str, str, str]]:
    workloads = {"invented": Workload(shrink=shrink)}
    if questions:
        workloads["given"] = Workload(shrink=shrink, questions=questions)
    for kind, work in workloads.items():
        step = selfplay.against_plain(work)
        took, floor = step["step_s"]["engine"], step["floor_s"]
        plain = f"{step['step_s']['padded']:.2f} s padded, {step['step_s']['packed']:.2f} s packed"
        yield (
            f"RL step against plain, {kind} questions",
            f"{step['speedup']:.2f}x ({took:.2f} s; {plain})",
            "3x",
            "5x",
        )
        arithmetic = f"{step['step_gflop']:.0f} GFLOP at {step['product_gflop_per_s']:.0f} GFLOP/s"
        yield "that step against its floor", f"{took / floor:.2f}x ({floor:.2f} s: {arithmetic})", "", ""
        qgen = pretraining.against_plain(work)
        measured = f"{qgen['speedup']:.2f}x ({qgen['step_s']:.2f} s; {qgen['plain_s']:.2f} s)"
        yield f"QGen pretraining against plain, {kind} questions", measured, "2.5x", "4x"

    costs = selfplay.against_reinforce(workloads["invented"])
    yield "Parallel-TPG's step against REINFORCE's", f"{costs['parallel']:.2f}x", "at most 2x", "1.7x"
    yield "Dynamic-TPG's step against REINFORCE's", f"{costs['dynamic']:.3f}x", "at most 1.1x", "1.02x"

    for name, pictures in (("vgg16", 32), ("resnet18", 128)):
        rate = features.against_backbone(name, max(1, pictures // shrink))
        measured = f"{rate['share']:.2f} ({rate['pictures_per_s']:.1f} pictures/s)"
        yield f"`features` against {name} alone", measured, "0.8", "0.95"

    games = scaling.REAL_GAMES // shrink**2
    tenth, whole = scaling.measure(games // 10), scaling.measure(games)
    measured = f"{whole['prepare']['s']:.1f} s, {whole['prepare']['mb']:.0f} MB"
    yield f"`prepare` on {games:,} games", measured, "60 s, 2 GB", "20 s"
    for stage, few in tenth.items():
        many = whole[stage]
        measured = f"{many['s'] / few['s']:.1f}x the time; {few['mb']:.0f} to {many['mb']:.0f} MB"
        yield f"`{stage}` at ten times the games", measured, "at most 11x", "memory flat"


@click.command()
@click.option("--questions", type=click.Path(exists=True, path_type=Path), help="Also ask these, one a line.")
@click.option("--shrink", default=1, hidden=True)
def main(questions: Path | None, shrink: int) -> None:
    """Measure every target on the CPU."""
    pick_device("cpu")
    click.echo(f"torch {torch.__version__}, {torch.get_num_threads()} threads\n")
    click.echo("| What | Measured | Must | Goal |\n|---|---|---|---|")
    for row in rows(shrink, questions):
        click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
