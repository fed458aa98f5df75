"""The `guesswhat` command."""

from guesswhat.cli.commands import main

__all__ = ["main"]
