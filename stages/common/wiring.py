"""What every stage does the same way: progress on the terminal, and errors without a traceback."""

import logging
from typing import Any

import click

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.formats import write_text
from stages.common.home import at_home
from stages.common.progress import sweep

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
                write_text(whole := at_home(paths.FAULTS), f"{error}\n")
                lines[_LINES:] = [f"... and {len(lines) - _LINES} more lines, in {whole}"]
            raise click.ClickException("\n".join(lines)) from error
