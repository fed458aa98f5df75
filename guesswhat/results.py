"""What evaluation stores and the report reads."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from guesswhat.formats import read_json, write_json

SUPERVISED = "supervised"


@dataclass(frozen=True)
class Run:
    method: str
    seed: int
    games: int  # of the test split
    success: float  # on test, in percent
    valid_success: float
    questions: float  # a test game


@dataclass(frozen=True)
class Results:
    runs: list[Run]  # the supervised agent first
    models: dict[str, dict[str, float]]  # the pretrained models' test loss and accuracy
    backbone: str

    def save(self, folder: Path) -> None:
        write_json(folder / "scores.json", "scores", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        content = read_json(folder / "scores.json", "scores")
        return cls([Run(**run) for run in content.pop("runs")], **content)


def played_path(folder: Path, method: str, seed: int) -> Path:
    return folder / "played" / f"{method}-{seed}.test.jsonl.gz"
