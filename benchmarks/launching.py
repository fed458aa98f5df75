"""What whole runs of the demo cost: against the first release, on a busy machine, and with many runs."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import click
from ruamel.yaml import YAML

from benchmarks.checkouts import RELEASE, checkout, copy_of, environment, run
from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.storage.curve import Curve
from guesswhat.storage.timing import Timing

_Rows = Iterator[tuple[str, str]]
_LAUNCH, _PRETRAININGS = "python -m stages.launch", ("oracle", "other_oracle", "guesser", "belief", "qgen")

# Runs in the project. It gives each copied run a copy of the scores, stamped as its own.
_COPY_SCORES = """
import shutil
from guesswhat.config.params import load_params
from guesswhat.storage.formats import read_json, write_json
from stages.common.scores import score_files, scorings
from stages.common.tasks import fingerprint

for task in scorings(load_params()):
    (scores, played), (own, own_played) = score_files(task._replace(seed=0)), score_files(task)
    if not own.exists():
        kept = read_json(scores, "score")
        kept["run"]["seed"], kept["fingerprint"] = task.seed, fingerprint(task)
        write_json(own, "score", kept)
        shutil.copy(played, own_played)
"""


def against_release(demo: Path, seconds: float) -> _Rows:
    release = checkout(demo.with_name("release"), RELEASE)
    then = run(release, f"{_LAUNCH} && dvc repro")
    yield f"The demo, over commit {RELEASE}", f"{seconds / then:.2f} ({seconds:.0f} s against {then:.0f} s)"
    now, before = (
        json.loads((each / "reports/metrics.json").read_text())["table1"] for each in (demo, release)
    )
    yield (
        "Its test success, now and then",
        "; ".join(f"{name} {now[name]:.1f}, {before[name]:.1f}" for name in now),
    )


def on_a_busy_machine(demo: Path) -> _Rows:
    """Each model trains for a fifth of the epochs that it took in the demo."""
    epochs = {
        name: len(Curve.load(demo / paths.QGEN.with_name(name)).epochs)
        for name in ("oracle", "guesser", "qgen")
    }
    changes = {f"{name}.epochs": max(1, count // 5) for name, count in epochs.items()}
    alone, beside = (copy_of(demo, name, changes) for name in ("alone", "busy"))
    command = f"{_LAUNCH} {' '.join(_PRETRAININGS)}"
    quiet = run(alone, command)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            busy = run(beside, command)
        finally:
            other.kill()
    yield (
        "Its pretraining beside one busy process, over alone",
        f"{busy / quiet:.2f} ({busy:.0f} s against {quiet:.0f} s)",
    )


def many_runs(demo: Path, count: int) -> _Rows:
    methods, cores = load_params(demo / paths.PARAMS).methods, os.cpu_count() or 1
    seeds = list(range(100, 100 + count // len(methods)))
    project = copy_of(demo, "many", {"seeds": seeds})
    seconds, runs = run(project, _LAUNCH), list(product(methods, seeds))
    training = sum(Timing.load(project / paths.run_timing(*each)).seconds for each in runs) / cores
    measured = f"{seconds / training:.2f} ({seconds:.0f} s against {training:.0f} s)"
    yield (
        f"{len(runs)} new runs with their scores, report and DVC, over their training time / {cores}",
        measured,
    )


def copied_runs(demo: Path, count: int) -> _Rows:
    params = load_params(demo / paths.PARAMS)
    seeds = list(range(count // len(params.methods)))
    project = copy_of(demo, "copies", {"seeds": seeds})
    run(project, f"{_LAUNCH} replicate")
    for method, seed in product(params.methods, set(seeds) - set(params.seeds)):
        shutil.copytree(project / paths.run(method, 0), project / paths.run(method, seed))
        shutil.copy(project / paths.run_timing(method, 0), project / paths.run_timing(method, seed))
    subprocess.run([sys.executable, "-c", _COPY_SCORES], cwd=project, check=True)
    run(project, f"dvc commit --force rl && {_LAUNCH}")

    what = f"with {len(seeds) * len(params.methods)} runs, most of them copies"
    began, command = time.perf_counter(), ["python", "-m", "stages.report"]
    with subprocess.Popen(
        command, cwd=project, env=environment(project), stdout=subprocess.DEVNULL
    ) as report:
        _, status, usage = os.wait4(report.pid, 0)
    if status:
        raise click.ClickException(f"the report failed in {project}")
    yield f"`report` {what}", f"{time.perf_counter() - began:.0f} s, {usage.ru_maxrss / 1024:.0f} MB"
    seconds = run(project, f"{_LAUNCH} | grep 'nothing to do'")
    yield f"`guesswhat run` with nothing to do, {what}", f"{seconds:.1f} s"
    yield "The same for `dvc repro`", f"{run(project, 'dvc repro'):.0f} s"


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, resolve_path=True))
@click.option(
    "--only", multiple=True, type=click.Choice(["release", "busy", "many", "copies"]), help="Can be repeated."
)
def main(folder: Path, only: tuple[str, ...]) -> None:
    """Measure in the new FOLDER, and leave the projects and their logs there. It takes about an hour."""
    if folder.exists():
        raise click.ClickException(f"{folder}: is there already; name a new folder")
    demo = checkout(folder / "demo")
    content = (yaml := YAML()).load(demo / paths.PARAMS)
    del content["methods"]["reinforce-matched"]  # so that it trains the same runs as the release
    yaml.dump(content, demo / paths.PARAMS)
    seconds = run(demo, _LAUNCH)
    parts = {
        "release": against_release(demo, seconds),
        "busy": on_a_busy_machine(demo),
        "copies": copied_runs(demo, 200),
        "many": many_runs(demo, 40),
    }
    click.echo(f"| What | Measured |\n|---|---|\n| The demo | {seconds:.0f} s |")
    for name in only or parts:
        for row in parts[name]:
            click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
