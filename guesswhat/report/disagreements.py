"""Where two agents differ: how many test games only one of them wins, and which games those are.

Two agents with the same success can still win different games. Agents are compared seed by seed, because at
one seed they start from the same pretrained models and play against the same Oracle. The examples come from
the first seed, like all of the report's sample games (samples.py).
"""

from collections.abc import Sequence

import numpy as np

from guesswhat.config.settings import SUPERVISED
from guesswhat.evaluation.claims import Claim
from guesswhat.report.cells import Table, cell
from guesswhat.report.stored import StoredResults

Pair = tuple[str, str]  # the names of two methods

_IDS_SHOWN = 3  # how many games a cell of the table names


def compared_pairs(stored: StoredResults, claims: Sequence[Claim]) -> list[Pair]:
    """Return the pairs of methods that the report compares, after that of the first method and no RL."""
    pairs = [(next(iter(stored.methods)), SUPERVISED)]
    pairs += [(claim.method, claim.beats) for claim in claims if claim.method and claim.beats]
    return [pair for pair in dict.fromkeys(pairs) if all(method in stored.shown_runs for method in pair)]


def table(stored: StoredResults, pairs: Sequence[Pair]) -> Table:
    """Return a row for each pair: the numbers of games by who wins them, and the ids of some examples."""
    heading = ["Agent A", "Agent B", "Both win", "Only A wins", "Only B wins", "Neither wins"]
    rows = [[*heading, "Games that only A wins", "Games that only B wins"]]
    for first, second in pairs:
        first_won = np.array([stored.won(run) for run in stored.runs[first]])  # [seeds, test games]
        second_won = np.array([stored.won(run) for run in stored.runs[second]])
        outcomes = [
            first_won & second_won,
            first_won & ~second_won,
            ~first_won & second_won,
            ~first_won & ~second_won,
        ]
        counts = [cell(games.sum(axis=1).mean(), digits=0) for games in outcomes]
        examples = [_some_ids(stored, winner=first, loser=second), _some_ids(stored, second, first)]
        rows.append([stored.title(first), stored.title(second), *counts, *examples])
    return rows


def won_only_by(stored: StoredResults, winner: str, loser: str) -> list[int]:
    """Return the indices of the test games that `winner` wins and `loser` loses, in a random order."""
    is_won = stored.won(stored.runs[winner][0]) & ~stored.won(stored.runs[loser][0])
    generator = np.random.default_rng(stored.settings.seed)
    return generator.permutation(is_won.nonzero()[0]).tolist()


def _some_ids(stored: StoredResults, winner: str, loser: str) -> str:
    indices = won_only_by(stored, winner, loser)[:_IDS_SHOWN]
    return ", ".join(str(stored.test[index].id) for index in indices)
