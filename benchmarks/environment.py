"""Turns a second in the environment, beside those of `guesswhat.score`, on a pretrained project."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import click
import numpy as np
import pandas as pd

import guesswhat
from benchmarks.timing import interleaved, ratio
from guesswhat.config import paths
from guesswhat.data.table import split_path

ENVS, ROUNDS = 64, 5


def measure(project: Path, games: int) -> dict[str, float]:
    """Each side asks recorded questions, and ends a dialogue at random, so the vector's games drift apart."""
    pool = (
        pd.read_parquet(split_path(project / paths.GAMES, "train"))["questions"].explode().dropna().to_numpy()
    )
    rng, turns = np.random.default_rng(0), Counter[str]()

    def ask(going: Sequence[object]) -> list[str]:
        return np.where(rng.random(len(going)) < 0.1, "", rng.choice(pool, len(going))).tolist()

    def score() -> None:
        turns["score"] += guesswhat.score(project, ask, split="train", games=games).games["questions"].sum()

    def stepping(name: str, count: int, wanted: int) -> Callable[[], None]:
        env = guesswhat.make_env(project, num_envs=count)
        env.reset(seed=0)

        def play() -> None:
            finished = 0
            while finished < wanted:
                seen, _, ended, _, _ = env.step(ask(range(count)))
                finished += ended.sum()
                turns[name] += sum(len(seen["dialogue"][game]) for game in np.flatnonzero(ended))

        return play

    sides = {
        "score": score,
        "vector": stepping("vector", ENVS, games),
        "single": stepping("single", 1, games // 10),
    }
    times = interleaved(sides, ROUNDS)
    a_turn = {name: [each * (ROUNDS + 1) / turns[name] for each in own] for name, own in times.items()}
    rates = {f"{name}_turns_per_s": round(1 / median(own)) for name, own in a_turn.items()}
    return rates | {"vector_over_score": round(ratio(a_turn["score"], a_turn["vector"]), 2)}


@click.command()
@click.argument("project", type=click.Path(path_type=Path), default=".")
@click.option("--games", default=2700, hidden=True)
def main(project: Path, games: int) -> None:
    """Print one JSON object."""
    click.echo(json.dumps(measure(project, games)))


if __name__ == "__main__":
    main()
