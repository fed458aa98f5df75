"""The demo's time in a fresh clone of this commit, over its time in one of the release."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from ruamel.yaml import YAML

from benchmarks.launching import run
from guesswhat.config import paths

RELEASE = "5371756"
_REPOSITORY = Path(__file__).resolve().parents[1]
_Change = Callable[[dict[str, Any]], object]


def demo_seconds(commit: str, folder: Path, change: _Change | None = None) -> float:
    """Both sides use this environment, so that no installation is timed."""
    subprocess.run(["git", "clone", "--quiet", _REPOSITORY, folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", commit], cwd=folder, check=True)
    if change:
        change(content := (yaml := YAML()).load(folder / paths.PARAMS))
        yaml.dump(content, folder / paths.PARAMS)
    return run(folder, "python -m stages.launch")  # `guesswhat run`, with the clone's own code


def experiment_cpu_seconds(folder: Path) -> float:
    """Time an experiment that trains nothing, in a finished clone."""
    run(folder, "git config user.name benchmark && git config user.email benchmark@localhost")
    run(folder, "git add --all && git commit --quiet --message 'The finished demo'")
    before = sum(os.times()[2:4])
    run(folder, "dvc exp run -S method=dynamic")
    return sum(os.times()[2:4]) - before


def equal_work(content: dict[str, Any]) -> None:
    """One seed of the paper's four methods and `plus`."""
    content["seeds"] = [0]
    content["methods"].pop("reinforce-matched", None)
    if "questioners" in content:
        content["questioners"] = {}


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, resolve_path=True))
def main(folder: Path) -> None:
    """Measure in the new FOLDER, and leave the clones and their logs there. It takes about half an hour."""
    folder.mkdir(parents=True)
    click.echo("| What | Measured |\n|---|---|")

    def show(what: str, now: float, then: float) -> None:
        click.echo(f"| {what} | {now / then:.2f} ({now:.0f} s against {then:.0f} s) |")

    now, release = folder / "now", folder / "release"
    show("the demo, over the release's", demo_seconds("HEAD", now), demo_seconds(RELEASE, release))
    show("CPU time of `dvc exp run -S method=dynamic`", *map(experiment_cpu_seconds, (now, release)))
    then = demo_seconds(RELEASE, folder / "release-equal", equal_work)
    show("the demo, for equal work", demo_seconds("HEAD", folder / "now-equal", equal_work), then)


if __name__ == "__main__":
    main()
