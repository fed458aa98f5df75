"""The `guesswhat` command."""

from pathlib import Path

import click

from guesswhat.errors import GuessWhatError
from guesswhat.presets import NAMES, apply_preset


@click.group()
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
    try:
        changes = apply_preset(name, Path("params.yaml"))
    except GuessWhatError as error:
        raise click.ClickException(str(error)) from error
    click.echo("\n".join([*changes, f"params.yaml holds the {name} preset. Next: dvc repro"]))
