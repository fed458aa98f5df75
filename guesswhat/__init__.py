"""Tempered Policy Gradient (Zhao & Tresp 2018) on the GuessWhat?! game.

The public names are those below, and those of `guesswhat.tempering`, `guesswhat.extending` and
`guesswhat.notebook`. The rest is internal. A *project* is a folder with params.yaml and the results of the
pipeline. Each function does its own imports, so that `import guesswhat` does not spend seconds on torch.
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

register_environment()  # for `gymnasium.make("GuessWhat-v0")`


def load_agent(path: str | PathLike[str], plugins: Collection[str] = ()) -> Agent:
    """Load a trained agent from one of these folders of a project:

        data/agent            the best run, as the pipeline exports it
        data/runs/dynamic/1   the RL run of one method with one seed
        data/models/1         one seed's supervised agent: the pretrained models, before any RL
        data/models           the supervised agent of the first seed

    A *plug-in* is a user's own class. Loading one runs its code, so a model that is a plug-in loads only if
    `plugins` names it, as in `["plugins.mine:MyQGen"]`.
    """
    from guesswhat.agent.agent import Agent
    from guesswhat.agent.runs import is_run, load_run

    names = [plugins] if isinstance(plugins, str) else plugins  # one name may be given without a list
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

    An action is a question as text. An empty question ends the dialogue, and the Guesser then picks an
    object. The reward is 1 if that is the target.

    `replicate` is the seed whose pretrained Oracle and Guesser play. `guess`, a function or an agent,
    replaces that Guesser.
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
    """Play a split's games with the project's Oracle, and return the success.

    `ask` and `guess` are each an agent, or a function that is given up to `batch_size` games at a time.
    If you give only an agent, it both asks and guesses. If you give only a function, the supervised agent
    (the pretrained models, before any RL) takes the other role. With `detections`, an `ask` function is also
    given the objects that a detector has found in the picture.

    `games` plays only a random sample of so many games, spread over the pictures. It is the same sample that
    `evaluate.games` in params.yaml gives, and that key is the default.
    """
    from guesswhat.agent import scoring

    folder = Path(project).absolute()
    return scoring.score(folder, ask, guess, split, batch_size=batch_size, games=games, detections=detections)
