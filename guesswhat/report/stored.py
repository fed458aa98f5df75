"""All that the whole report is made from. It plays no game and loads no model."""

import gzip
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from guesswhat.data.detections import are_from_coco
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.published import describe_data, is_real_set
from guesswhat.data.records import Game
from guesswhat.data.table import SUMMARY, VOCABULARY, read_table, split_path, to_games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.report.study import Study
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import read_json
from guesswhat.storage.results import Results, Run, played_path
from guesswhat.storage.timing import Timing


class _Turn(msgspec.Struct, gc=False):
    question: str
    answer: str


class Play(msgspec.Struct, gc=False):
    """A test game as one agent played it."""

    status: str
    guess_object_id: int
    qas: list[_Turn]

    @property
    def won(self) -> bool:
        return self.status == "success"

    @property
    def dialogue(self) -> list[tuple[str, str]]:
        return [(turn.question, turn.answer) for turn in self.qas]


@dataclass(kw_only=True)
class Stored(Study):
    """A study with its games, pictures, pretraining and times."""

    evaluation: Path
    summary: dict[str, Any]
    vocabulary: Vocabulary
    test: list[Game]
    pictures: PictureFolder | None
    odd_pictures: dict[str, int]
    differences: list[tuple[str, Any, Any]]  # from the `paper` preset: key, ours, the paper's
    pretraining: dict[str, Curve]
    timings: dict[str, Timing]  # by stage
    rl_timings: dict[tuple[str, int], Timing]

    @classmethod
    def load(cls, games: Path, evaluation: Path, label: str | None, results: Results, **others: Any) -> Self:
        summary, test = read_json(games / SUMMARY, "summary"), to_games(read_table(split_path(games, "test")))
        return cls(
            results=results,
            data=describe_data(summary, label, others.get("oracle_noise", 0)),
            source=summary["source"],
            is_real_set=is_real_set(summary),
            chance={name: split["chance"] for name, split in summary["splits"].items()},
            copies=Counter(summary.get("copies", {})),
            has_coco_pictures=are_from_coco(game.picture for game in test),
            evaluation=evaluation,
            summary=summary,
            vocabulary=Vocabulary.load(games / VOCABULARY),
            test=test,
            **others,
        )

    def plays(self, run: Run) -> list[Play]:
        """Read the run's games, in the order of `test`. Hundreds of runs' games would not fit in memory."""
        lines = gzip.decompress(played_path(self.evaluation, run.method, run.seed).read_bytes())
        plays = msgspec.json.Decoder(Play).decode_lines(lines)
        self._won[run.method, run.seed] = np.array([play.won for play in plays])
        return plays

    def won(self, run: Run) -> NDArray[np.bool_]:
        """Tell for each game of `test` whether the run won it."""
        if (run.method, run.seed) not in self._won:
            self.plays(run)
        return self._won[run.method, run.seed]

    @cached_property
    def _won(self) -> dict[tuple[str, int], NDArray[np.bool_]]:
        return {}

    @property
    def odd(self) -> dict[str, int]:
        """Count what was kept though it is odd, by reason."""
        counts = Counter(self.odd_pictures) + Counter(self.summary.get("odd", {}))
        counts["pictures with a copy in another of the export's splits"] = self.copies["across_splits"]
        for split in self.summary["splits"].values():
            counts.update(split["odd"])
            counts["games without a question"] += split["games_without_questions"]
            counts["incomplete games"] += split["status"].get("incomplete", 0)
            counts["failed games"] += split["status"].get("failure", 0)
        return +counts
