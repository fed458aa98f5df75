"""What the pipeline's bookkeeping costs beside the training, with many runs."""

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

from benchmarks.timing import interleaved, ratio
from guesswhat.cli.scaffold import create_project
from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.jobs.survey import Survey
from guesswhat.storage.formats import read_json, write_json
from guesswhat.storage.hashing import digest
from guesswhat.storage.keys.job import AGENT, all_jobs
from guesswhat.storage.timing import Timing

_Rows = Iterator[tuple[str, str]]
_METHODS = 5  # in the presets: the paper's four, and `plus`


def run(folder: Path, command: str) -> float:
    """Run a shell command there, add its output to `folder`.log, and return its seconds."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path}
    began = time.perf_counter()
    with folder.with_suffix(".log").open("a") as log:
        subprocess.run(command, shell=True, cwd=folder, env=environment, stdout=log, stderr=log, check=True)
    return time.perf_counter() - began


def _copy(project: Path, name: str, **changes: Any) -> Path:
    """Copy a project, and change these top-level keys of its params.yaml."""
    folder = Path(shutil.copytree(project, project.with_name(name), symlinks=True))
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(yaml.load(folder / paths.PARAMS) | changes, folder / paths.PARAMS)
    return folder


def _store_copies_of_seed_0() -> None:
    """Store a copy of seed 0's result for every other seed's job, in the place of hours of training."""
    params = load_params()
    survey = Survey(params, [job for job in all_jobs(params) if job != AGENT])
    for job in survey.progress:
        origin = survey.new_attempt(job).origin
        first = job._replace(seed=0) if job.seed else job
        with TemporaryDirectory() as scratch:
            output = first.output
            if job.seed:
                output = Path(shutil.copytree(first.output, Path(scratch, "output")))
            if job.seed and job.is_scoring:
                score = read_json(output / "score.json", "score")
                score["run"]["seed"] = job.seed
                write_json(output / "score.json", "score", score)
            origin = replace(origin, output=digest(output))
            survey.store.add(origin, output, first.timing, job.holds_origin)
        survey.mark_done(job, origin)


def nothing_to_do(finished: Path) -> _Rows:
    projects = {}
    for runs in (10, 200):
        projects[runs] = _copy(finished, f"idle-{runs}", seeds=list(range(runs // _METHODS)))
        with chdir(projects[runs]):
            _store_copies_of_seed_0()
        run(projects[runs], "guesswhat run")
    for command, proof in (("guesswhat run", "nothing to do"), ("dvc repro", "up to date")):
        idle = f"{command} | grep '{proof}'"
        times = interleaved({str(runs): partial(run, folder, idle) for runs, folder in projects.items()}, 5)
        seconds = f"{median(times['200']):.1f} s against {median(times['10']):.1f} s"
        yield (
            f"`{command}` with nothing to do: 200 runs over 10",
            f"{ratio(times['200'], times['10']):.2f} ({seconds})",
        )


def new_runs(finished: Path, seeds: int = 8) -> _Rows:
    """Every seed's pretraining is a copy of seed 0's, and is finished before the clock starts."""
    methods = YAML(typ="safe", pure=True).load(finished / paths.PARAMS)["methods"]
    project = _copy(finished, "new", seeds=list(range(seeds)))
    with chdir(project):
        _store_copies_of_seed_0()
    run(project, "guesswhat run")
    project = _copy(
        project, "new-runs", methods={name: entry | {"reseed": 1} for name, entry in methods.items()}
    )
    seconds = run(project, "guesswhat run")
    cores = os.cpu_count() or 1
    jobs = all_jobs(load_params(project / paths.PARAMS))

    def seconds_of(kind: str) -> float:
        return sum(Timing.load(project / job.timing).seconds for job in jobs if job.kind == kind) / cores

    training = seconds_of("rl")
    yield (
        f"{seeds * _METHODS} new runs with their scoring and report, over their training / {cores} cores",
        f"{seconds / training:.2f} ({seconds:.0f} s against {training:.0f} s; "
        f"the scoring is {seconds_of('score'):.0f} s)",
    )


def four_seeds(fresh: Path) -> _Rows:
    seconds = {}
    for command in ("guesswhat run", "dvc repro"):
        seconds[command] = run(_copy(fresh, command.replace(" ", "-"), seeds=[0, 1, 2, 3]), command)
    ours, theirs = seconds["dvc repro"], seconds["guesswhat run"]
    yield (
        "four seeds from nothing: `dvc repro` over `guesswhat run`",
        f"{ours / theirs:.2f} ({ours:.0f} s against {theirs:.0f} s)",
    )


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--only", type=click.Choice(["idle", "new", "seeds"]), help="One of the three measurements.")
@click.option("--preset", default="demo", show_default=True)
def main(folder: Path, only: str | None, preset: str) -> None:
    """Measure in FOLDER, and leave the projects and their logs there. The demo takes about 40 minutes."""
    click.echo("| What | Measured |\n|---|---|")
    fresh = folder / "fresh"
    finished = folder / "finished"
    if not fresh.exists():
        create_project(fresh, preset)
    if only != "seeds" and not finished.exists():
        run(_copy(fresh, finished.name), "guesswhat run")
    parts = {"idle": nothing_to_do(finished), "new": new_runs(finished), "seeds": four_seeds(fresh)}
    for name in [only] if only else parts:
        for row in parts[name]:
            click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
