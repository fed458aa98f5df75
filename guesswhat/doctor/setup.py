"""What the probes work with: the project's settings, and its games prepared in a scratch folder."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from guesswhat import settings
from guesswhat.data.features import Features
from guesswhat.data.games import Games
from guesswhat.data.table import SUMMARY, VOCABULARY
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.formats import read_json
from guesswhat.models.base import Sizes


@dataclass(frozen=True)
class Setup:
    method: str
    seeds: list[int]
    device: str
    workers: int
    methods: Mapping[str, settings.MethodSettings]
    data: settings.DataSettings
    download: settings.DownloadSettings
    features: settings.FeatureSettings
    oracle: settings.OracleSettings
    guesser: settings.GuesserSettings
    qgen: settings.QGenSettings
    game: settings.GameSettings
    rl: settings.RLSettings
    evaluate: settings.EvaluateSettings
    scratch: Path

    @classmethod
    def of(cls, params: object, scratch: Path) -> Self:
        """Take the sections of params.yaml, which have the same names."""
        names = (each.name for each in fields(cls) if each.name != "scratch")
        return cls(**{name: getattr(params, name) for name in names}, scratch=scratch)

    @property
    def raw(self) -> Path:
        return self.scratch / "raw"

    @property
    def prepared(self) -> Path:
        return self.scratch / "games"

    @property
    def vectors_path(self) -> Path:
        return self.scratch / "features.safetensors"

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
