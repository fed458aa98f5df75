"""What every stage does the same way: progress on the terminal, and errors without a traceback."""

import logging
from typing import Any

import click

from guesswhat.errors import GuessWhatError


def show_progress() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("guesswhat").setLevel(logging.INFO)


class Stage(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        show_progress()
        try:
            return super().invoke(ctx)
        except (GuessWhatError, OSError) as error:
            raise click.ClickException(str(error)) from error
