"""Measure what the pipeline's bookkeeping costs beside the training, in projects with many runs.

Run `python -m benchmarks.launching FOLDER`. It trains one seed of a preset there, and makes the larger
projects from copies of that seed's results.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import click
from ruamel.yaml import YAML

from benchmarks.timing import median_ratio, time_in_turns
from guesswhat.cli.scaffold import create_project
from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.jobs.survey import Survey
from guesswhat.storage.formats import read_json, write_json
from guesswhat.storage.hashing import digest
from guesswhat.storage.keys.job import AGENT, all_jobs
from guesswhat.storage.timing import Timing

Rows = Iterator[tuple[str, str]]  # what was measured, and the result

METHODS = 5  # in the presets: the paper's four, and `plus`
ROUNDS = 5


def nothing_to_do(finished: Path) -> Rows:
    """Compare how long each command takes to find a project up to date, at 200 runs and at 10."""
    projects = {runs: _with_copied_seeds(finished, f"idle-{runs}", runs // METHODS) for runs in (10, 200)}
    for command, message in (("guesswhat run", "nothing to do"), ("dvc repro", "up to date")):
        checked_command = f"{command} | grep '{message}'"  # fails if there was something to do after all
        contenders = {
            "few": partial(_run, projects[10], checked_command),
            "many": partial(_run, projects[200], checked_command),
        }
        times = time_in_turns(contenders, ROUNDS)
        ratio = median_ratio(times["many"], times["few"])
        seconds = f"{median(times['many']):.1f} s against {median(times['few']):.1f} s"
        yield f"`{command}` with nothing to do: 200 runs over 10", f"{ratio:.2f} ({seconds})"


def new_runs(finished: Path, seeds: int = 8) -> Rows:
    """Compare the whole time of many new RL runs with the time of their training alone."""
    pretrained = _with_copied_seeds(finished, "new", seeds)
    # Another `reseed` makes every run stale, and leaves the pretraining valid.
    methods = YAML(typ="safe", pure=True).load(finished / paths.PARAMS)["methods"]
    reseeded = {name: entry | {"reseed": 1} for name, entry in methods.items()}
    project = _copy(pretrained, "new-runs", methods=reseeded)
    seconds = _run(project, "guesswhat run")

    cores = os.cpu_count() or 1
    jobs = all_jobs(load_params(project / paths.PARAMS))

    def seconds_per_core(kind: str) -> float:
        return sum(Timing.load(project / job.timing).seconds for job in jobs if job.kind == kind) / cores

    training = seconds_per_core("rl")
    scoring = seconds_per_core("score")
    yield (
        f"{seeds * METHODS} new runs with their scoring and report, over their training / {cores} cores",
        f"{seconds / training:.2f} ({seconds:.0f} s against {training:.0f} s; scoring takes {scoring:.0f} s)",
    )


def four_seeds(fresh: Path) -> Rows:
    """Compare `dvc repro` with `guesswhat run`, each in a project where nothing has run."""
    seeds = [0, 1, 2, 3]
    run_seconds = _run(_copy(fresh, "guesswhat-run", seeds=seeds), "guesswhat run")
    repro_seconds = _run(_copy(fresh, "dvc-repro", seeds=seeds), "dvc repro")
    yield (
        "four seeds from nothing: `dvc repro` over `guesswhat run`",
        f"{repro_seconds / run_seconds:.2f} ({repro_seconds:.0f} s against {run_seconds:.0f} s)",
    )


def _run(project: Path, command: str) -> float:
    """Run a shell command in the project, and return its seconds. Its output goes to a log beside it."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path}
    began = time.perf_counter()
    with project.with_suffix(".log").open("a") as log:
        subprocess.run(command, shell=True, cwd=project, env=environment, stdout=log, stderr=log, check=True)
    return time.perf_counter() - began


def _copy(project: Path, name: str, **changes: Any) -> Path:
    """Copy a project to a folder of this name beside it, and change these top-level keys of its params."""
    folder = Path(shutil.copytree(project, project.with_name(name), symlinks=True))
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(yaml.load(folder / paths.PARAMS) | changes, folder / paths.PARAMS)
    return folder


def _with_copied_seeds(finished: Path, name: str, seeds: int) -> Path:
    """Return a finished project with that many seeds. Copies of seed 0 stand in for hours of training."""
    project = _copy(finished, name, seeds=list(range(seeds)))
    with chdir(project):
        _store_copies_of_seed_0()
    _run(project, "guesswhat run")
    return project


def _store_copies_of_seed_0() -> None:
    """Put a copy of seed 0's result into the store, under the key of each other seed's job."""
    params = load_params()
    survey = Survey(params, [job for job in all_jobs(params) if job != AGENT])
    for job in survey.progress:
        origin = survey.new_attempt(job).origin
        is_copy = job.seed not in (None, 0)
        original = job._replace(seed=0) if is_copy else job
        with TemporaryDirectory() as scratch:
            output = original.output
            if is_copy:
                output = Path(shutil.copytree(original.output, Path(scratch, "output")))
            if is_copy and job.is_scoring:  # a score names its seed
                score = read_json(output / "score.json", "score")
                score["run"]["seed"] = job.seed
                write_json(output / "score.json", "score", score)
            origin = replace(origin, output=digest(output))
            survey.store.add(origin, output, original.timing, job.holds_origin)
        survey.mark_done(job, origin)


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--only", type=click.Choice(["idle", "new", "seeds"]), help="One of the three measurements.")
@click.option("--preset", default="demo", show_default=True)
def main(folder: Path, only: str | None, preset: str) -> None:
    """Measure in FOLDER, and leave the projects and their logs there. The demo takes about 40 minutes."""
    fresh = folder / "fresh"
    finished = folder / "finished"
    if not fresh.exists():
        create_project(fresh, preset)
    if only != "seeds" and not finished.exists():
        _run(_copy(fresh, finished.name), "guesswhat run")

    # These are generators, so each does its work only when its rows are asked for.
    measurements = {"idle": nothing_to_do(finished), "new": new_runs(finished), "seeds": four_seeds(fresh)}
    click.echo("| What | Measured |\n|---|---|")
    for name, rows in measurements.items():
        if only in (None, name):
            for what, measured in rows:
                click.echo(f"| {what} | {measured} |")


if __name__ == "__main__":
    main()
