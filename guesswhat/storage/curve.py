"""A learning curve: the measures of each epoch, and which epoch was kept."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from guesswhat.storage.formats import read_json, write_json


def merit(epoch: dict[str, float]) -> float:
    """Return what an epoch of RL is chosen by: the entry's own reward on validation, or else success."""
    return epoch.get("valid_reward", epoch["valid_success"])


@dataclass
class Curve:
    epochs: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    leaky_epochs: int = 0  # the first epochs, whose training loss is of words that the model could read
    temperatures: list[float] = field(default_factory=list)  # Dynamic's, for each word, after the last epoch

    @property
    def best(self) -> dict[str, float]:
        return next(row for row in self.epochs if row["epoch"] == self.best_epoch)

    def save(self, folder: Path) -> None:
        write_json(folder / "curve.json", "curve", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_json(folder / "curve.json", "curve"))
