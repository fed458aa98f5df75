"""What the probes work with: the project's settings, and its games prepared in a scratch folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.data.games.features import Features
from guesswhat.data.games.table import SUMMARY, VOCABULARY
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.models.common.base import Sizes
from guesswhat.storage.formats import read_json


@dataclass(frozen=True, kw_only=True)
class Setup(Params):
    scratch: Path

    @classmethod
    def of(cls, params: Params, scratch: Path) -> Self:
        return cls(**vars(params), scratch=scratch)

    @property
    def raw(self) -> Path:
        return self.scratch / paths.ACQUIRED.name

    @property
    def prepared(self) -> Path:
        return self.scratch / paths.GAMES.name

    @property
    def vectors_path(self) -> Path:
        return self.scratch / paths.FEATURES.name

    def count(self, split: str, what: str = "games") -> int:
        return int(read_json(self.prepared / SUMMARY, "summary")["splits"][split][what])

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.prepared / VOCABULARY)

    def games(self, split: str) -> Games:
        return Games.load(self.prepared, split, self.vocabulary())

    def vectors(self) -> Features:
        return Features.load(self.vectors_path)

    def sizes(self) -> Sizes:
        return Sizes.of(self.vocabulary(), self.vectors().size)
