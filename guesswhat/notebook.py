"""What `guesswhat.load_results` and `guesswhat.score` return, and what `score` shows to a player.

Nothing here needs torch.
"""

import gzip
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.schema import one_of
from guesswhat.game.views import GuesserView, QuestionerView
from guesswhat.storage.keys.reports import check_report
from guesswhat.storage.results import TEXT_COLUMNS, played_path

__all__ = ["GuesserView", "ProjectResults", "QuestionerView", "Score"]


@dataclass(frozen=True, eq=False)
class Score:
    """What `guesswhat.score` returns."""

    success: float  # in percent
    interval: tuple[float, float]  # 95%, for other pictures like these
    games: pd.DataFrame = field(repr=False)
    unknown_words: dict[str, int] = field(default_factory=dict, repr=False)  # how often each was asked
    cut_turns: int = field(default=0, repr=False)  # how many turns held more than one question


class ProjectResults:
    """What `guesswhat.load_results` returns. It refuses a report of other settings than the project's."""

    def __init__(self, project: Path) -> None:
        self._project = project.absolute()
        self.runs: pd.DataFrame = self._read("runs.csv")
        """A row for each method and seed, as in reports/runs.csv."""
        check_report(self._project, is_project=True)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row for each method, seed and epoch of RL."""
        return self._read("curves/rl.csv")

    def games(self, method: str, seed: int) -> pd.DataFrame:
        """Return a row for each test game, as this run played it."""
        seeds = self.runs["seed"][self.runs["method"] == method].tolist()
        if not seeds:
            raise GuessWhatError(
                f"method: {method!r} is not allowed; use {one_of(method, self.runs['method'].unique())}"
            )
        if seed not in seeds:
            raise GuessWhatError(f"seed: {seed!r} is not allowed; {method} has the seeds {seeds}")
        path = played_path(self._project / paths.EVALUATION, method, int(seed))
        try:
            with gzip.open(path) as file:
                return games_frame(map(json.loads, file))
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise GuessWhatError(
                f"{path}: cannot be read ({error}); run `dvc pull` or `dvc repro`"
            ) from error

    def _read(self, name: str) -> pd.DataFrame:
        """Read a CSV file of the report. Only an empty cell is missing, so a method may be named `null`."""
        path = self._project / paths.REPORTS / name
        try:
            return pd.read_csv(
                path, dtype=dict.fromkeys(TEXT_COLUMNS, str), keep_default_na=False, na_values=[""]
            )
        except (OSError, ValueError) as error:
            raise GuessWhatError(f"{path}: cannot be read ({error}); `dvc repro` writes it") from error


def games_frame(played: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Return a row for each played game. The games are in the dataset's layout, with a `guess_object_id`."""
    rows = []
    for game in played:
        categories = {candidate["id"]: candidate["category"] for candidate in game["objects"]}
        rows.append(
            {
                "game": game["id"],
                "picture": game["image"]["file_name"],
                "objects": len(categories),
                "target": game["object_id"],
                "target_category": categories[game["object_id"]],
                "guess": game["guess_object_id"],
                "guess_category": categories[game["guess_object_id"]],
                "won": game["guess_object_id"] == game["object_id"],
                "questions": len(game["qas"]),
                "dialogue": [(turn["question"], turn["answer"]) for turn in game["qas"]],
            }
        )
    return pd.DataFrame(rows)
