"""The learning curve that pretraining and RL save beside a model, as curve.json. The report plots it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from guesswhat.storage.formats import read_json, write_json

# The columns of reports/curves/rl.csv that the library writes. Any other was logged by a method's learner.
RL_COLUMNS = (
    "method",
    "seed",
    "epoch",
    "games",
    "valid_success",
    "valid_reward",
    "train_success",
    "train_questions",
    "train_reward",
    "entropy",
    "loss",
    "mean_tau",
    "highest_tau",
    "updates",
)


@dataclass
class Curve:
    """The measures of each epoch of one training, and the epoch whose weights were kept."""

    # One row for each epoch that was validated, such as {"epoch": 3, "train_loss": 0.9, "valid_loss": 1.1}.
    epochs: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    # For a bidirectional QGen only: how many epochs, from the first, were trained with a *leak*. Under
    # teacher forcing each direction sees the words given to the other, which include words that it has yet to
    # predict. The training loss of those epochs is too low, so the plot marks them. See pretrain_qgen.py.
    leaky_epochs: int = 0
    # For Dynamic-TPG only: the temperature for each word of the vocabulary, after the last epoch.
    temperatures: list[float] = field(default_factory=list)

    @property
    def best(self) -> dict[str, float]:
        """The measures of the epoch that was kept."""
        return next(row for row in self.epochs if row["epoch"] == self.best_epoch)

    def save(self, folder: Path) -> None:
        write_json(folder / "curve.json", "curve", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_json(folder / "curve.json", "curve"))


def merit(epoch: Mapping[str, float]) -> float:
    """Return the number by which the best epoch of RL, or the best run, is chosen.

    `epoch` is a row of `Curve.epochs`. The number is the success on the validation games. If the method has a
    reward other than winning, such as a cost for each question, it is the mean validation reward instead.
    """
    return epoch.get("valid_reward", epoch["valid_success"])
