"""What evaluation stores and the report reads."""

import gzip
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.formats import read_json, replacing, write_json

PLAYED = "played.jsonl.gz"  # in the folder of a score
_LEFT_OUT = "left_out.json"
# The columns of runs.csv that hold text, even where it looks like a number or reads `null`.
TEXT_COLUMNS = ("method", "commonest_unknown_words")


@dataclass(frozen=True)
class Run:
    """One agent's scores. Success is in percent, and play is by search unless the name says sampled."""

    method: str
    seed: int
    games: int  # of the test split
    success: float  # on test
    valid_success: float
    questions: float  # a test game
    sampled_success: float | None = None
    new_objects_success: float | None = None  # None if the training pictures hold no new object
    new_objects_sampled_success: float | None = None
    other_oracle_success: float | None = None  # on test, with an Oracle that it did not learn with
    no_repeats_success: float | None = None  # on test, with the rule against repeats
    after_questions: list[float] = field(default_factory=list)  # on test, guessing after 1, 2, ... questions
    at_noise: list[list[float]] = field(default_factory=list)  # each further level, and test success at it
    idle_questions: float | None = None  # the percentage of its test questions that rule out no object
    # Only a questioner that asks in text has the next three. They are about its test questions.
    cut_turns: float | None = None  # the percentage of turns that held more than one question
    unknown_word_questions: float | None = None  # the percentage with a word outside the vocabulary
    commonest_unknown_words: str = ""  # with spaces between them


def by_method(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Group the runs, keeping their order."""
    methods = defaultdict(list)
    for run in runs:
        methods[run.method].append(run)
    return dict(methods)


@dataclass(frozen=True)
class Results:
    runs: list[Run]  # the supervised agents first
    models: dict[str, dict[str, float]]  # the test loss and accuracy of the first seed's pretrained models
    backbone: str
    confusion: list[list[int]] = field(default_factory=list)  # on test: [recorded answer][the Oracle's]
    new_objects: dict[str, float] = field(default_factory=dict)  # `games` and `chance`
    beam: int = 1
    detector: dict[str, Any] = field(default_factory=dict)  # QGen's, if it has one: `detector`, `knows_coco`
    left_out: dict[str, str] = field(default_factory=dict)  # for each player that has no runs, the reason

    def save(self, folder: Path) -> None:
        write_json(folder / "scores.json", "scores", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        content = read_json(folder / "scores.json", "scores")
        return cls([Run(**run) for run in content.pop("runs")], **content)


def save_left_out(folder: Path, reason: str) -> None:
    """Record, in the place of a run or a score, why the data is too small for this player."""
    write_json(folder / _LEFT_OUT, "left_out", {"reason": reason})


def why_left_out(folder: Path) -> str | None:
    """Return the reason that this folder holds in the place of a run or a score, if it holds one."""
    path = folder / _LEFT_OUT
    return read_json(path, "left_out")["reason"] if path.exists() else None


def left_out_sentence(name: str, reason: str) -> str:
    """Return what the report and the terminal say under Table 1 about a row that is missing from it."""
    return f"The row of {name} is left out, because {reason}."


def refuse_left_out(folder: Path, name: str) -> None:
    """Raise an error with the reason, if the player whose run or score is asked for was left out."""
    if reason := why_left_out(folder):
        raise GuessWhatError(f"{name} is left out, because {reason}. Choose another method")


def played_path(folder: Path, method: str, seed: int) -> Path:
    return folder / "played" / f"{method}-{seed}.test.jsonl.gz"


@contextmanager
def writing_played(path: Path) -> Iterator[gzip.GzipFile]:
    with (
        replacing(path) as scratch,
        scratch.open("wb") as raw,
        gzip.GzipFile("", "wb", 3, raw, mtime=0) as file,  # no name and no time: the same bytes each run
    ):
        yield file
