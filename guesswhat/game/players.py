"""The three models that play a game together."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Self

import torch

from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.models.common.storage import load_model
from guesswhat.models.guesser import Guesser, new_guesser
from guesswhat.models.oracle import Oracle, new_oracle
from guesswhat.models.qgen import new_qgen
from guesswhat.models.qgen.base import QGen


class Players(NamedTuple):
    oracle: Oracle
    qgen: QGen
    guesser: Guesser

    @classmethod
    def load(
        cls, vocabulary: Vocabulary, oracle: Path, qgen: Path, guesser: Path, plugins: Collection[str] = ()
    ) -> Self:
        """Load each model from its folder. `plugins` are those that the user has named."""
        return cls(
            load_model(Oracle, vocabulary, oracle, new_oracle, plugins),
            load_model(QGen, vocabulary, qgen, new_qgen, plugins),
            load_model(Guesser, vocabulary, guesser, new_guesser, plugins),
        )

    def to(self, device: torch.device) -> Self:
        for player in self:
            player.to(device)
        return self
