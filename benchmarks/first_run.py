"""The demo's time in a fresh clone of this commit, over its time in one of the release."""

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
    sides = {"now": ("HEAD", None), "release": (RELEASE, None)}
    equal = {"release-equal": (RELEASE, equal_work), "now-equal": ("HEAD", equal_work)}
    seconds = {
        name: demo_seconds(commit, folder / name, change)
        for name, (commit, change) in (sides | equal).items()
    }
    click.echo("| What | Measured |\n|---|---|")
    for what, end in (("the demo, over the release's", ""), ("the same for equal work", "-equal")):
        now, then = seconds[f"now{end}"], seconds[f"release{end}"]
        click.echo(f"| {what} | {now / then:.2f} ({now:.0f} s against {then:.0f} s) |")


if __name__ == "__main__":
    main()
