"""The three models that play a game together."""

from pathlib import Path
from typing import NamedTuple, Self

import torch

from guesswhat.data.vocabulary import Vocabulary
from guesswhat.models.guesser import Guesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen import QGen
from guesswhat.models.storage import load_model


class Players(NamedTuple):
    oracle: Oracle
    qgen: QGen
    guesser: Guesser

    @classmethod
    def load(cls, vocabulary: Vocabulary, oracle: Path, qgen: Path, guesser: Path) -> Self:
        """Load each model from its folder."""
        return cls(
            load_model(Oracle, vocabulary, oracle),
            load_model(QGen, vocabulary, qgen),
            load_model(Guesser, vocabulary, guesser),
        )

    def to(self, device: torch.device) -> Self:
        for player in self:
            player.to(device)
        return self
