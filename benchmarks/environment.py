"""Measure the turns a second of the Gymnasium environment, with one game at a time and with 64.

Run `python -m benchmarks.environment PROJECT` on a project whose models are pretrained.
"""

import json
from pathlib import Path
from statistics import median

import click
import numpy as np
import pandas as pd

import guesswhat
from benchmarks.timing import time_in_turns
from guesswhat.config import paths
from guesswhat.data.table import split_path

ENVS = 64
ROUNDS = 5
STOP_PROBABILITY = 0.1  # at each turn, so that the games of a vector environment drift apart


class RandomQuestioner:
    """Plays in an environment by asking recorded questions at random, and counts the turns."""

    def __init__(self, project: Path, envs: int, games_per_round: int) -> None:
        games = pd.read_parquet(split_path(project / paths.GAMES, "train"))
        self.questions = games["questions"].explode().dropna().to_numpy()
        self.rng = np.random.default_rng(0)
        self.envs = envs
        self.games_per_round = games_per_round
        self.turns: list[int] = []  # for each round, those of the games that were finished in it
        self.env = guesswhat.make_env(project, num_envs=envs)
        self.env.reset(seed=0)

    def play_round(self) -> None:
        """Take steps until a round's number of games has ended."""
        games = 0
        turns = 0
        while games < self.games_per_round:
            stops = self.rng.random(self.envs) < STOP_PROBABILITY
            actions = np.where(stops, "", self.rng.choice(self.questions, self.envs))  # "" ends a dialogue
            observations, _, terminated, _, _ = self.env.step(actions.tolist())
            for game in np.flatnonzero(terminated):
                games += 1
                turns += len(observations["dialogue"][game])
        self.turns.append(turns)


def measure(project: Path, games: int) -> dict[str, float]:
    """Return the turns a second of a vector environment and of a single one."""
    questioners = {
        "vector": RandomQuestioner(project, ENVS, games),
        "single": RandomQuestioner(project, 1, games // 10),
    }
    times = time_in_turns({name: player.play_round for name, player in questioners.items()}, ROUNDS)
    return {
        f"{name}_turns_per_s": round(median(player.turns) / median(times[name]))
        for name, player in questioners.items()
    }


@click.command()
@click.argument("project", type=click.Path(path_type=Path), default=".")
@click.option("--games", default=2700, hidden=True)
def main(project: Path, games: int) -> None:
    """Print one JSON object."""
    click.echo(json.dumps(measure(project, games)))


if __name__ == "__main__":
    main()
