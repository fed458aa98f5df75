"""A record of where the raw files are, so that they are read in place and never copied."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from guesswhat.formats import read_json, write_json

INSTANCES = "instances.json"


@dataclass(frozen=True)
class Source:
    kind: str  # demo, guesswhat or coco
    folder: str
    files: dict[str, dict[str, Any]]  # by split, or `instances`: the name, the hash and, of games, the count

    def path(self, key: str) -> Path:
        return Path(self.folder) / self.files[key]["name"]

    def save(self, folder: Path) -> None:
        write_json(folder / "source.json", "source", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_json(folder / "source.json", "source"))
