"""The `guesswhat` command. commands.py declares its subcommands, and the other modules do their work."""

from guesswhat.cli.commands import main

__all__ = ["main"]
