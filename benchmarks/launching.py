"""What whole runs of the demo cost, and what `guesswhat run` adds when there are many."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from statistics import median
from typing import Any

import click
from ruamel.yaml import YAML

from benchmarks.timing import interleaved, ratio
from guesswhat.cli.scaffold import create_project
from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.config.settings import PAPER_METHODS
from guesswhat.jobs.tasks import all_tasks
from guesswhat.storage.timing import Timing

_Rows = Iterator[tuple[str, str]]


def run(folder: Path, command: str) -> float:
    """Run a shell command there, add its output to `folder`.log, and return its seconds."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment, began = os.environ | {"PATH": path}, time.perf_counter()
    with folder.with_suffix(".log").open("a") as log:
        subprocess.run(command, shell=True, cwd=folder, env=environment, stdout=log, stderr=log, check=True)
    return time.perf_counter() - began


def with_entries(demo: Path, name: str, count: int) -> Path:
    """Copy the finished demo. Its entries become `count` reruns of the paper's four methods and `plus`."""
    folder = Path(shutil.copytree(demo, demo.with_name(name), symlinks=True))
    content: dict[str, Any] = (yaml := YAML(typ="safe", pure=True)).load(folder / paths.PARAMS)
    kinds = [(kind, content["methods"][kind]) for kind in (*PAPER_METHODS, "plus")]
    content["methods"] = {
        f"{kind}-{n}": entry | {"reseed": n}
        for n in range(1, count // len(kinds) + 1)
        for kind, entry in kinds
    }
    content["method"] = "reinforce-1"
    yaml.dump(content, folder / paths.PARAMS)
    return folder


def new_runs(demo: Path, count: int) -> _Rows:
    project, cores = with_entries(demo, "new", count), os.cpu_count() or 1
    seconds = run(project, "guesswhat run")
    runs = [task for task in all_tasks(load_params(project / paths.PARAMS)) if task.stage == "rl"]
    training = sum(Timing.load(project / task.timing).seconds for task in runs) / cores
    yield (
        f"{len(runs)} new runs, with their scores, report and DVC, over their training time / {cores}",
        f"{seconds / training:.2f} ({seconds:.0f} s against {training:.0f} s)",
    )


def nothing_to_do(demo: Path, count: int) -> _Rows:
    """The runs and scores are copies that DVC is told to record, so the report is left out."""
    project = with_entries(demo, "idle", count)
    with chdir(project):
        for task in all_tasks(load_params()):
            if task.method:
                first = task._replace(method=task.method.rpartition("-")[0])
                for source, target in zip(
                    (*first.outputs, first.timing), (*task.outputs, task.timing), strict=True
                ):
                    (shutil.copytree if source.is_dir() else shutil.copy)(source, target)
    run(project, "dvc repro inputs && dvc commit --force rl score")
    commands = {
        "run": lambda: run(project, "guesswhat run score | grep 'nothing to do'"),
        "repro": lambda: run(project, "dvc repro score | grep 'up to date'"),
    }
    times = interleaved(commands, 3, warm_up=0)
    ours, theirs = median(times["run"]), median(times["repro"])
    yield (
        f"`guesswhat run` with {count} finished runs, over `dvc repro`",
        f"{ratio(times['run'], times['repro']):.2f} ({ours:.0f} s against {theirs:.0f} s)",
    )


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--only", type=click.Choice(["new", "idle"]), help="One of the two measurements.")
def main(folder: Path, only: str | None) -> None:
    """Measure in FOLDER, and leave the projects and their logs there. It takes about half an hour."""
    click.echo("| What | Measured |\n|---|---|")
    if not (demo := folder / "demo").exists():
        create_project(demo, "demo")
        run(demo, "guesswhat run")
    parts = {"idle": nothing_to_do(demo, 200), "new": new_runs(demo, 40)}
    for name in [only] if only else parts:
        for row in parts[name]:
            click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
