"""Run a project's jobs one at a time, and set what each takes beside the doctor's estimate."""

import json
import os
import subprocess
import sys
import time

import click

from guesswhat.cli.probes import size_of
from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.report.markup import markdown_table
from guesswhat.storage.curve import Curve
from guesswhat.storage.keys.job import all_jobs
from guesswhat.storage.timing import Timing

_HEADING = ["Stage", "Seconds", "Estimate", "An epoch", "Estimate", "Memory, MB", "Estimate", "Disk, MB"]
# The doctor counts all the scoring as `evaluate`.
_MAKE = """
import sys
from guesswhat.config.params import load_params
from guesswhat.jobs.make import make
from guesswhat.storage.keys.job import all_jobs, scorings

params = load_params()
named = [job for job in all_jobs(params) if job.name == sys.argv[1]]
make(params, named or scorings(params), in_this_process=True)
"""


def _run(name: str) -> tuple[float, int]:
    """Return the job's seconds, imports included, and the peak bytes of its largest process."""
    began = time.perf_counter()
    job = subprocess.Popen([sys.executable, "-c", _MAKE, name], stdout=sys.stderr)
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        raise click.ClickException(f"{name} failed")
    return time.perf_counter() - began, usage.ru_maxrss * 1024


def _epoch_seconds(stage: str) -> float:
    """The stage's own time over its epochs, so loading and saving are shared out among them."""
    [job] = [job for job in all_jobs(load_params()) if job.name == stage]
    return Timing.load(job.timing).seconds / Curve.load(job.output).epochs[-1]["epoch"]


def _disk() -> int:
    return size_of(paths.STORE / "results")


@click.command()
def main() -> None:
    """Run this in a project in which nothing has run yet. The table is the only output on stdout."""
    began = time.perf_counter()
    found = json.loads(subprocess.check_output(["guesswhat", "doctor", "--json"]))
    click.echo(f"The doctor took {time.perf_counter() - began:.0f} s: {json.dumps(found)}", err=True)
    rows = [_HEADING]
    for stage, estimate in found["estimated_seconds"].items():
        before = _disk()
        seconds, memory = _run(stage)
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
