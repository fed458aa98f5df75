"""The results as pandas tables, for use in a notebook. Nothing here needs torch.

`guesswhat.load_results` returns a `ProjectResults`, and `guesswhat.score` returns a `Score`. `QuestionerView`
and `GuesserView` are only re-exported: `score` passes them to a user's `ask` and `guess` functions.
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
from guesswhat.storage.formats import replacing
from guesswhat.storage.keys.reports import check_report
from guesswhat.storage.results import TEXT_COLUMNS, played_path

__all__ = ["GuesserView", "ProjectResults", "QuestionerView", "Score"]


@dataclass(frozen=True, eq=False)
class Score:
    """What `guesswhat.score` returns."""

    success: float  # the percentage of games won
    interval: tuple[float, float]  # the 95% confidence interval of `success`, over the choice of pictures
    games: pd.DataFrame = field(repr=False)  # a row for each game; see `games_frame`
    # How often each out-of-vocabulary word appeared in the questions.
    unknown_words: dict[str, int] = field(default_factory=dict, repr=False)
    # How many turns held several questions, of which only the first was answered.
    cut_turns: int = field(default=0, repr=False)
    # The same games in the format of the GuessWhat?! dataset.
    records: list[dict[str, Any]] = field(default_factory=list, repr=False)

    def save(self, path: str | Path) -> None:
        """Write the games as they were played, one on each line, in the format of the GuessWhat?! dataset.

        A name that ends in `.gz` is compressed. A method's `start_from` can name the file, if the games were
        played with `split="train"`.
        """
        path = Path(path).expanduser()
        content = "".join(json.dumps(game) + "\n" for game in self.records).encode()
        if path.suffix == ".gz":
            content = gzip.compress(content, mtime=0)  # with no date, equal games give equal files
        with replacing(path) as scratch:
            scratch.write_bytes(content)


class ProjectResults:
    """What `guesswhat.load_results` returns. It reads the CSV files in the project's reports/.

    Creating it raises an error if the settings or the code have changed since that report was written.
    """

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
        """Read a CSV file of the report.

        By default pandas reads words such as `null` and `NA` as missing values, but a method may have such a
        name. So only an empty cell counts as missing here.
        """
        path = self._project / paths.REPORTS / name
        try:
            return pd.read_csv(
                path, dtype=dict.fromkeys(TEXT_COLUMNS, str), keep_default_na=False, na_values=[""]
            )
        except (OSError, ValueError) as error:
            raise GuessWhatError(f"{path}: cannot be read ({error}); `dvc repro` writes it") from error


def games_frame(played: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Return a row for each played game.

    Each game is a dict in the GuessWhat?! dataset's JSON format, in which `object_id` is the target and `qas`
    the dialogue. Scoring has added `guess_object_id`, the object that the Guesser picked.
    """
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
