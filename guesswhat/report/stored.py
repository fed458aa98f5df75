"""All that the report is made from. It plays no game and loads no model."""

import gzip
import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from guesswhat.analysis.controls import find_reruns, find_untempered_reruns, without_tempering
from guesswhat.analysis.success import by_method
from guesswhat.config.settings import PAPER_METHODS, SUPERVISED, MethodSettings, QuestionerSettings
from guesswhat.data.games.detections import Detections, are_from_coco
from guesswhat.data.games.records import Game
from guesswhat.data.games.table import SUMMARY, VOCABULARY, read_table, split_path, to_games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.provenance.published import describe_data, is_real_set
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


@dataclass(frozen=True)
class Stored:
    games: Path  # the folder of prepared games
    evaluation: Path
    pictures: PictureFolder | None
    odd_pictures: dict[str, int]
    methods: dict[str, MethodSettings]
    differences: list[tuple[str, Any, Any]]  # from the `paper` preset: key, ours, the paper's
    pretraining: dict[str, Curve]
    rl: dict[tuple[str, int], Curve]  # by method and seed
    timings: dict[str, Timing]  # by stage
    rl_timings: dict[tuple[str, int], Timing]
    label: str | None = None  # data.label
    tempering: bool = True  # rl.tempering
    max_words: int = 12  # game.max_words
    oracle_noise: float = 0.0  # game.oracle_noise
    questioners: dict[str, QuestionerSettings] = field(default_factory=dict)
    detected: Detections = field(default_factory=Detections)
    given_detections: list[str] = field(default_factory=list)  # the questioners that are

    @cached_property
    def results(self) -> Results:
        return Results.load(self.evaluation)

    @cached_property
    def runs(self) -> dict[str, list[Run]]:
        return by_method(self.results.runs)

    @cached_property
    def reruns(self) -> list[str]:
        return find_reruns(self.methods)

    @cached_property
    def untempered_reruns(self) -> list[str]:
        return [] if self.tempering else find_untempered_reruns(self.methods)

    @property
    def differ_by_luck(self) -> list[str]:
        """The entries that differ from REINFORCE in their random numbers alone."""
        if self.tempering:
            return self.reruns
        return find_reruns({name: without_tempering(own) for name, own in self.methods.items()})

    @property
    def distinct(self) -> dict[str, list[Run]]:
        """The runs without REINFORCE's reruns, which would only crowd a plot."""
        return {name: runs for name, runs in self.runs.items() if name not in self.reruns}

    def entropy(self, run: Run) -> float | None:
        """Return QGen's entropy in the run's last epoch; for a supervised agent, before REINFORCE's first."""
        if run.method in self.questioners:
            return None
        if run.method != SUPERVISED:
            return self.rl[run.method, run.seed].epochs[-1].get("entropy")
        start = self.rl.get(("reinforce", run.seed))
        return start.epochs[0].get("entropy") if start else None

    def by_noise(self, run: Run) -> dict[float, float]:
        """Return the run's test success at each level of noise, from the lowest."""
        return dict(
            sorted([(self.oracle_noise, run.success), *((level, own) for level, own in run.at_noise)])
        )

    @property
    def max_questions(self) -> float:
        return len(self.results.runs[0].after_questions) or math.inf

    @property
    def noise_levels(self) -> list[float]:
        return list(self.by_noise(self.results.runs[0]))

    @cached_property
    def summary(self) -> dict[str, Any]:
        return read_json(self.games / SUMMARY, "summary")

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.games / VOCABULARY)

    @cached_property
    def test(self) -> list[Game]:
        return to_games(read_table(split_path(self.games, "test")))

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
    def beyond(self) -> list[str]:
        """The methods that use an idea which the paper lacks."""
        return [name for name, method in self.methods.items() if method.is_beyond_paper]

    @property
    def papers(self) -> list[str]:
        """Those of the paper's four methods that are here. They may be tuned otherwise."""
        return [
            name
            for name, method in self.methods.items()
            if type(method) is type(PAPER_METHODS.get(name)) and not (method.is_beyond_paper or method.freeze)
        ]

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

    @property
    def has_coco_pictures(self) -> bool:
        return are_from_coco(game.picture for game in self.test)

    @property
    def copies(self) -> Counter[str]:
        return Counter(self.summary.get("copies", {}))

    @property
    def is_real_set(self) -> bool:
        return is_real_set(self.summary)

    @property
    def data(self) -> str:
        return describe_data(self.summary, self.label, self.oracle_noise)
