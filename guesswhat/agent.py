"""The exported agent: one folder that holds all three players and what they need."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from guesswhat.data.table import VOCABULARY
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.formats import read_json, write_json
from guesswhat.models.storage import save_model
from guesswhat.selfplay.players import Players


@dataclass(frozen=True)
class Agent:
    """`card` says what the agent is: its method, seed, data, features, rules and validation success."""

    card: dict[str, Any]
    _vocabulary: Vocabulary
    _players: Players

    def save(self, folder: Path) -> None:
        self._vocabulary.save(folder / VOCABULARY)
        for player in self._players:
            save_model(player, self._vocabulary, folder)
        write_json(folder / "agent.json", "agent", self.card)

    @classmethod
    def load(cls, folder: Path) -> Self:
        card, vocabulary = read_json(folder / "agent.json", "agent"), Vocabulary.load(folder / VOCABULARY)
        return cls(card, vocabulary, Players.load(vocabulary, folder, folder, folder))
