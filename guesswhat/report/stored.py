"""`StoredResults` holds all the saved results that the report is made from. stages/pages.py loads it.

It extends `Study` (study.py), which has the settings and each run's scores and learning curve. A run is one
method trained with one seed. Every run has played the same test games, and its dialogues are in a file.
"""

import gzip
import math
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from guesswhat.config.settings import (
    FeatureSettings,
    GuesserSettings,
    OracleSettings,
    QGenSettings,
    rl_settings_of,
)
from guesswhat.data.detections import are_from_coco
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.published import describe_data, is_real_set
from guesswhat.data.records import Game
from guesswhat.data.sampling import sample_of
from guesswhat.data.table import SUMMARY, VOCABULARY, read_table, split_path, to_games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.report.commit import Commit
from guesswhat.report.study import Study
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import read_json
from guesswhat.storage.results import Results, Run, played_path
from guesswhat.storage.timing import Timing


# A report creates millions of instances of the next two classes. They form no reference cycles, so `gc=False`
# saves time by telling the garbage collector not to track them.
class _PlayedTurn(msgspec.Struct, gc=False):
    question: str
    answer: str


class PlayedGame(msgspec.Struct, gc=False):
    """A test game as one run played it. The fields are named as in the GuessWhat?! dataset's files."""

    status: str  # "success" or "failure"
    guess_object_id: int
    qas: list[_PlayedTurn]  # the questions and answers

    @property
    def won(self) -> bool:
        return self.status == "success"

    @property
    def dialogue(self) -> list[tuple[str, str]]:
        return [(turn.question, turn.answer) for turn in self.qas]


@dataclass(kw_only=True)
class StoredResults(Study):
    """A study with its games, its pictures, the learning curves of pretraining, and the jobs' timings."""

    evaluation: Path  # the folder of the scores and the played games
    summary: dict[str, Any]  # the dataset's summary.json: its source, checksums, and counts for each split
    vocabulary: Vocabulary
    test: list[Game]  # the test games, with the dataset's own ("recorded") dialogues
    pictures: PictureFolder | None  # None if the project reads no pictures
    odd_pictures: dict[str, int]  # how many unusual pictures were kept, by reason
    # The settings that differ from the paper's, each as (key, this study's value, the paper's value).
    differences: list[tuple[str, Any, Any]]
    features: FeatureSettings  # the section `features` of params.yaml
    model_settings: dict[str, OracleSettings | GuesserSettings | QGenSettings]  # by the name of their section
    commit: Commit | None  # the project's git commit, if it has one
    pretraining: dict[str, Curve]  # the first seed's learning curves of "oracle", "guesser" and "qgen"
    timings: dict[str, Timing]  # the timings of the jobs other than RL, by job name, such as `oracle@1`
    rl_timings: dict[tuple[str, int], Timing]  # by method and seed
    # The cache of the method `won`, by method and seed.
    _wins: dict[tuple[str, int], NDArray[np.bool_]] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def load(cls, games: Path, evaluation: Path, label: str | None, results: Results, **fields: Any) -> Self:
        """Return a `StoredResults` whose description of the dataset is read from the folder `games`.

        The other fields are passed in as keyword arguments. `label` is the user's own name for the data, if
        params.yaml gives one.
        """
        summary = read_json(games / SUMMARY, "summary")
        # With `evaluate.games`, the runs have played only a sample of the test games.
        limit = fields.get("games_limit")
        test = to_games(sample_of(read_table(split_path(games, "test")), limit))
        chance = {name: split["chance"] for name, split in summary["splits"].items()}
        if limit:
            valid = to_games(sample_of(read_table(split_path(games, "valid")), limit))
            chance["valid"] = fmean(100 / len(game.objects) for game in valid)
            chance["test"] = fmean(100 / len(game.objects) for game in test)
        stored = cls(
            results=results,
            data=describe_data(summary, label, fields.get("oracle_noise", 0)),
            source=summary["source"],
            is_real_set=is_real_set(summary),
            chance=chance,
            copies=Counter(summary.get("copies", {})),
            has_coco_pictures=are_from_coco(game.picture for game in test),
            evaluation=evaluation,
            summary=summary,
            vocabulary=Vocabulary.load(games / VOCABULARY),
            test=test,
            **fields,
        )
        stored.rl = {run: stored._with_updates(run[0], curve) for run, curve in stored.rl.items()}
        return stored

    def _with_updates(self, method: str, curve: Curve) -> Curve:
        """Return the curve with one more measure in each row: the number of batches learned from so far."""
        pictures = self.summary["splits"]["train"]["pictures"]  # an epoch has one game for each
        batch_size = rl_settings_of(self.methods[method], self.rl_settings).batch_size
        per_epoch = math.ceil(pictures / batch_size)
        return replace(curve, epochs=[row | {"updates": row["epoch"] * per_epoch} for row in curve.epochs])

    def played_games(self, run: Run) -> list[PlayedGame]:
        """Read the run's games from its file, in the order of `test`.

        Hundreds of runs' games would not fit in memory, so this caches only whether each game was won.
        """
        path = played_path(self.evaluation, run.method, run.seed)
        games = msgspec.json.Decoder(PlayedGame).decode_lines(gzip.decompress(path.read_bytes()))
        self._wins[run.method, run.seed] = np.array([game.won for game in games])
        return games

    def won(self, run: Run) -> NDArray[np.bool_]:
        """Tell for each game of `test` whether the run won it."""
        if (run.method, run.seed) not in self._wins:
            self.played_games(run)  # fills the cache
        return self._wins[run.method, run.seed]

    @property
    def odd(self) -> dict[str, int]:
        """How many unusual pictures, boxes and games were kept in the data, by what is unusual about them."""
        counts = Counter(self.odd_pictures) + Counter(self.summary.get("odd", {}))
        # An export is a folder from a labelling tool, which may bring its own division into splits.
        counts["pictures with a copy in another of the export's splits"] = self.copies["across_splits"]
        for split in self.summary["splits"].values():
            counts.update(split["odd"])
            counts["games without a question"] += split["games_without_questions"]
            counts["incomplete games"] += split["status"].get("incomplete", 0)
            counts["games that their players lost"] += split["status"].get("failure", 0)
        return {reason: count for reason, count in counts.items() if count > 0}
