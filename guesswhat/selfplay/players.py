"""The three models that play a game together."""

from pathlib import Path
from typing import NamedTuple, Self

import torch

from guesswhat.data.vocabulary import Vocabulary
from guesswhat.models.guesser import Picker
from guesswhat.models.kinds import new_guesser, new_qgen
from guesswhat.models.oracle import Oracle
from guesswhat.models.questioner import Questioner
from guesswhat.models.storage import load_model


class Players(NamedTuple):
    oracle: Oracle
    qgen: Questioner
    guesser: Picker

    @classmethod
    def load(cls, vocabulary: Vocabulary, oracle: Path, qgen: Path, guesser: Path) -> Self:
        """Load each model from its folder."""
        return cls(
            load_model(Oracle, vocabulary, oracle),
            load_model(Questioner, vocabulary, qgen, new_qgen),
            load_model(Picker, vocabulary, guesser, new_guesser),
        )

    def to(self, device: torch.device) -> Self:
        for player in self:
            player.to(device)
        return self
