"""The scores and the played games, which the scoring jobs write and the report reads.

Each row of the report is one way of asking questions: the pretrained (*supervised*) agent, a method of RL, or
a questioner that needs no RL. Here all of them count as *methods*. A `Run` holds the scores of one method
with one seed, and `Results` gathers all the runs of a project.

If the data is too small to train a method, its row is *left out*. Its folder then holds a file with the
reason.
"""

import gzip
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.formats import read_json, replacing, write_json

# A scoring job writes its test games into this file in its output folder. It is also linked to `played_path`.
PLAYED = "played.jsonl.gz"
_LEFT_OUT = "left_out.json"
# The columns of reports/runs.csv that must be read as text, even if a cell looks like a number or is `null`.
TEXT_COLUMNS = ("method", "commonest_unknown_words")


@dataclass(frozen=True)
class Run:
    """The scores of one agent with one seed. A score that was not measured is None.

    Success is the percentage of games won. It is measured on the test games, with greedy or beam search,
    unless the field says otherwise. In *sampled* play, each word is drawn from QGen's distribution instead.
    """

    method: str
    seed: int
    games: int  # the number of test games
    success: float
    valid_success: float  # on the validation games
    questions: float  # the mean number of questions in a test game
    sampled_success: float | None = None
    # The next two are measured on training pictures, with targets that no training game has.
    # They are None if there are no such objects.
    new_objects_success: float | None = None
    new_objects_sampled_success: float | None = None
    other_oracle_success: float | None = None  # with an Oracle that the agent did not train with
    no_repeats_success: float | None = None  # with no-repeat decoding, which forbids asking a question twice
    after_questions: list[float] = field(default_factory=list)  # the success after 1, 2, ... questions
    at_noise: list[list[float]] = field(default_factory=list)  # [Oracle noise, success] for each noise level
    idle_questions: float | None = None  # the percentage of test questions that rule out no object
    # The next three are only for a function, whose text may go beyond QGen's and the Oracle's vocabulary.
    cut_turns: float | None = None  # the percentage of turns that held more than one question
    unknown_word_questions: float | None = None  # the percentage of questions with an out-of-vocabulary word
    commonest_unknown_words: str = ""  # the most frequent of those words, separated by spaces
    # The lost games, in two parts, each as a percentage of all test games. In the first, another object fits
    # the answers at least as well as the target. In the second, the answers single out the target.
    lost_to_ambiguity: float | None = None
    lost_by_guesser: float | None = None


def by_method(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Group the runs by their method, keeping their order."""
    methods = defaultdict(list)
    for run in runs:
        methods[run.method].append(run)
    return dict(methods)


@dataclass(frozen=True)
class Results:
    """All the scores of a project, as the stage `evaluate` saves them in scores.json."""

    runs: list[Run]  # the supervised agents come first
    models: dict[str, dict[str, float]]  # the test loss and accuracy of the first seed's pretrained models
    backbone: str  # the network that computed the image features
    # The Oracle's confusion matrix on the test questions: counts by [the dataset's answer][Oracle's answer].
    confusion: list[list[int]] = field(default_factory=list)
    # About the games behind `Run.new_objects_success`: {"games": their number, "chance": a random guess's
    # success in percent}.
    new_objects: dict[str, float] = field(default_factory=dict)
    beam: int = 1  # the width of the beam search; 1 is greedy search
    # Empty unless the image features come from an object detector. Then it is {"detector": its name,
    # "knows_coco": whether it was trained on COCO, and so may have seen the test pictures}.
    detector: dict[str, Any] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # the reason for each method that is left out

    def save(self, folder: Path) -> None:
        write_json(folder / "scores.json", "scores", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        content = read_json(folder / "scores.json", "scores")
        runs = [Run(**run) for run in content.pop("runs")]
        return cls(runs, **content)


def save_left_out(folder: Path, reason: str) -> None:
    """Record why the data is too small for a method, in the folder that would hold its model or score."""
    write_json(folder / _LEFT_OUT, "left_out", {"reason": reason})


def why_left_out(folder: Path) -> str | None:
    """Return the reason that `save_left_out` recorded in this folder, or None if it recorded none."""
    path = folder / _LEFT_OUT
    return read_json(path, "left_out")["reason"] if path.exists() else None


def left_out_sentence(name: str, reason: str) -> str:
    """Return what the report and the terminal say about a row that is missing from the results."""
    return f"The row of {name} is left out, because {reason}."


def refuse_left_out(folder: Path, name: str) -> None:
    """Raise an error with the reason, if this folder belongs to a method that was left out."""
    reason = why_left_out(folder)
    if reason:
        raise GuessWhatError(f"{name} is left out, because {reason}. Choose another method")


def played_path(folder: Path, method: str, seed: int) -> Path:
    """Return the file with the test games as one run played them. `folder` is a project's data/evaluation."""
    return folder / "played" / f"{method}-{seed}.test.jsonl.gz"


@contextmanager
def writing_played(path: Path) -> Iterator[gzip.GzipFile]:
    """Open a gzip file for played games. It is written atomically.

    The gzip header gets no file name and no timestamp, so that the same games always give the same hash.
    """
    with (
        replacing(path) as scratch,
        scratch.open("wb") as raw,
        gzip.GzipFile(filename="", mode="wb", compresslevel=3, fileobj=raw, mtime=0) as file,
    ):
        yield file
