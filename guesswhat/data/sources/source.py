"""A record of where the raw files are, so that they are read in place and never copied."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.formats import read_json, write_json

_SPELLINGS = {"train": ["train"], "valid": ["valid", "val"], "test": ["test"]}
NAMES = {
    split: [f"guesswhat.{name}{suffix}" for name in names for suffix in (".jsonl.gz", ".jsonl")]
    for split, names in _SPELLINGS.items()
}
"""What each file of games may be called in a user's folder. The first that is there counts."""


def games_file(folder: Path, split: str) -> Path:
    for name in NAMES[split]:
        if (folder / name).is_file():
            return folder / name
    raise GuessWhatError(f"data.path: {folder} holds no {' or '.join(NAMES[split])}")


@dataclass(frozen=True)
class Source:
    kind: str  # demo, guesswhat or coco
    folder: str
    files: dict[str, dict[str, Any]]  # by split, or `instances`: the name, the hash and, of games, the count
    pictures: dict[str, int] = field(default_factory=dict)  # how many were odd, by reason

    def path(self, key: str) -> Path:
        return Path(self.folder) / self.files[key]["name"]

    def save(self, folder: Path) -> None:
        write_json(folder / "source.json", "source", asdict(self))

    @classmethod
    def load(cls, folder: Path, home: Path = Path()) -> Self:
        """Generated files lie beside the record. Any other relative folder is taken from `home`."""
        source = cls(**read_json(folder / "source.json", "source"))
        return replace(source, folder=str(folder if source.kind == "demo" else home / source.folder))
