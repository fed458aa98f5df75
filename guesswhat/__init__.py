"""Tempered Policy Gradient (Zhao & Tresp 2018) on the GuessWhat?! game.

The public names are `load_agent`, `GuessWhatError` and those of `guesswhat.tempering`. The rest is internal.
"""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from guesswhat.config.errors import GuessWhatError

if TYPE_CHECKING:
    from guesswhat.agent.exported import Agent

__all__ = ["GuessWhatError", "load_agent"]


def load_agent(path: str | PathLike[str]) -> Agent:
    """Load the folder that the `agent` stage exports."""
    from guesswhat.agent.exported import Agent  # torch takes seconds to import

    return Agent.load(Path(path))
