"""What every stage does the same way: progress on the terminal, and errors without a traceback."""

import logging
from typing import Any

import click

from guesswhat.errors import GuessWhatError
from guesswhat.formats import write_text
from stages import paths
from stages.progress import sweep

_LINES = 40


def show_progress() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("guesswhat").setLevel(logging.INFO)


class Stage(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        show_progress()
        try:
            sweep()
            return super().invoke(ctx)
        except (GuessWhatError, OSError) as error:
            lines = str(error).splitlines()
            if len(lines) > _LINES:
                write_text(whole := paths.at_home(paths.FAULTS), f"{error}\n")
                lines[_LINES:] = [f"... and {len(lines) - _LINES} more lines, in {whole}"]
            raise click.ClickException("\n".join(lines)) from error
