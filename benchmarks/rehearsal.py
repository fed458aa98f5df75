"""Run a project's stages one at a time through DVC, and set what each takes beside the doctor's estimate."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.doctor.measuring import size_of
from guesswhat.jobs.tasks import all_tasks
from guesswhat.report.markup import markdown_table
from guesswhat.storage.curve import Curve
from guesswhat.storage.timing import Timing

_HEADING = ["Stage", "Seconds", "Estimate", "An epoch", "Estimate", "Memory, MB", "Estimate", "Disk, MB"]


def _repro(*stages: str) -> tuple[float, int]:
    """Return the stage's seconds, DVC and imports included, and the peak bytes of its largest process."""
    began = time.perf_counter()
    job = subprocess.Popen(
        [sys.executable, "-m", "dvc", "repro", "--single-item", *stages], stdout=sys.stderr
    )
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        raise click.ClickException(f"{stages[-1]} failed")
    return time.perf_counter() - began, usage.ru_maxrss * 1024


def _epoch_seconds(stage: str) -> float:
    """The stage's own time over its epochs, so loading and saving are shared out among them."""
    [task] = [task for task in all_tasks(load_params()) if task.name == stage]
    return Timing.load(task.timing).seconds / Curve.load(task.outputs[0]).epochs[-1]["epoch"]


def _disk() -> int:
    return sum(map(size_of, (Path("data"), Path(".dvc/cache"), paths.REPORTS))) - size_of(paths.PROGRESS)


@click.command()
def main() -> None:
    """Run this in a project in which nothing has run yet. The table is the only output on stdout."""
    began = time.perf_counter()
    found = json.loads(subprocess.check_output(["guesswhat", "doctor", "--json"]))
    click.echo(f"The doctor took {time.perf_counter() - began:.0f} s: {json.dumps(found)}", err=True)
    rows = [_HEADING]
    for stage in ("check", "inputs"):
        _repro(stage)
    for stage, estimate in found["estimated_seconds"].items():
        before, (seconds, memory) = _disk(), _repro(*["supervised", "score"] * (stage == "evaluate"), stage)
        epoch = found["estimated_epoch_seconds"].get(stage)
        sizes = memory, found["estimated_memory_bytes"][stage], _disk() - before
        epochs = [f"{_epoch_seconds(stage):.1f}", f"{epoch:.1f}"] if epoch else ["", ""]
        rows.append(
            [stage, f"{seconds:.0f}", f"{estimate:.0f}", *epochs, *(f"{n / 1e6:,.0f}" for n in sizes)]
        )
        click.echo(" | ".join(rows[-1]), err=True)
    click.echo(markdown_table(rows))


if __name__ == "__main__":
    main()
