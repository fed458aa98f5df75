"""The `guesswhat` command."""

import json
from pathlib import Path
from typing import Any

import click

from guesswhat.errors import GuessWhatError
from guesswhat.presets import NAMES, apply_preset


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (GuessWhatError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Group)
@click.version_option(package_name="guesswhat")
def main() -> None:
    """Tempered Policy Gradient on the GuessWhat?! game. The pipeline itself runs with `dvc repro`."""


@main.command()
@click.argument("name", type=click.Choice(NAMES))
def preset(name: str) -> None:
    """Write a preset's values into params.yaml, keeping its comments.

    \b
    demo      generated scenes: a laptop, no dataset
    smoke     tiny and blind: the whole graph in minutes, no network
    mini      4,000 real games; only their photos are fetched
    paper     all of GuessWhat?!, with the paper's settings: needs a GPU
    released  the same, as the authors' released code does it
    """
    changes = apply_preset(name, Path("params.yaml"))
    click.echo("\n".join([*changes, f"params.yaml holds the {name} preset. Next: dvc repro"]))


@main.command()
@click.argument("file", type=click.Path(path_type=Path))
def inspect(file: Path) -> None:
    """Check a file of games or an instances.json, and print a summary as JSON."""
    from guesswhat.data.inspection import inspect_file

    click.echo(json.dumps(inspect_file(file), indent=2))
