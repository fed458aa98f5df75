"""Tempered Policy Gradient (Zhao & Tresp 2018) on the GuessWhat?! game.

The public names are those below, and those of `guesswhat.tempering`, `guesswhat.extending` and
`guesswhat.notebook`. The rest is internal. Each function imports what it needs, as torch takes seconds.
"""

from __future__ import annotations

from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guesswhat.config.errors import GuessWhatError
from guesswhat.registration import register_environment

if TYPE_CHECKING:
    from gymnasium.vector import AutoresetMode

    from guesswhat.agent.agent import Agent
    from guesswhat.game.views import Ask, Guess
    from guesswhat.notebook import ProjectResults, Score

__all__ = ["GuessWhatError", "load_agent", "load_results", "make_env", "score"]

register_environment()


def load_agent(path: str | PathLike[str], plugins: Collection[str] = ()) -> Agent:
    """Load `data/agent`, a run such as `data/runs/dynamic/1`, or a supervised agent such as `data/models/1`.

    `data/models` is the supervised agent of the first seed.
    A model that is a plug-in loads only if `plugins` names it, as in `["plugins.mine:MyQGen"]`.
    """
    from guesswhat.agent.agent import Agent
    from guesswhat.agent.runs import is_run, load_run

    names = [plugins] if isinstance(plugins, str) else plugins
    if is_run(Path(path)):
        return load_run(Path(path), names)
    return Agent.load(Path(path), names)


def load_results(project: str | PathLike[str] = ".") -> ProjectResults:
    """Return the project's `.runs`, `.curves` and `.games(method, seed)`, as DataFrames."""
    from guesswhat.notebook import ProjectResults

    return ProjectResults(Path(project))


def make_env(
    project: str | PathLike[str] = ".",
    split: str = "train",
    *,
    num_envs: int | None = None,
    autoreset: bool | AutoresetMode = True,
    picture_size: int | None = None,
    guess: Guess | Agent | None = None,
    replicate: int | None = None,
) -> Any:
    """Return the project's game as a Gymnasium `Env`, or with `num_envs` as a `VectorEnv`.

    An action is a question as text, and an empty one asks for the guess. The reward is 1 for a win.
    The Oracle and the Guesser are the pretrained ones of the seed `replicate`, unless there is a `guess`.
    """
    from guesswhat.agent import environment

    return environment.make_env(
        Path(project).absolute(),
        split,
        num_envs=num_envs,
        autoreset=autoreset,
        picture_size=picture_size,
        guess=guess,
        replicate=replicate,
    )


def score(
    project: str | PathLike[str] = ".",
    ask: Ask | Agent | None = None,
    guess: Guess | Agent | None = None,
    split: str = "test",
    *,
    batch_size: int = 64,
    games: int | None = None,
    detections: bool = False,
) -> Score:
    """Play the split's games, or its first `games`, against the project's Oracle.

    `ask` and `guess` are each an agent, or a function that is given up to `batch_size` games at a time.
    If you give only an agent, it both asks and guesses. If you give only a function, the supervised agent
    takes the other role. With `detections`, an `ask` function is shown what the detector finds.
    """
    from guesswhat.agent import scoring

    folder = Path(project).absolute()
    return scoring.score(folder, ask, guess, split, batch_size=batch_size, games=games, detections=detections)
