"""The record of where a data source's raw files are, so that later stages can read them in place.

The stage `download` saves it as source.json. The raw files can be tens of gigabytes, and are never copied.
"""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.formats import read_json, write_json

# What each split's file of recorded games may be called. The first name that is in the folder is used.
GAME_FILE_NAMES = {
    "train": ["guesswhat.train.jsonl.gz", "guesswhat.train.jsonl"],
    "valid": [
        "guesswhat.valid.jsonl.gz",
        "guesswhat.valid.jsonl",
        "guesswhat.val.jsonl.gz",
        "guesswhat.val.jsonl",
    ],
    "test": ["guesswhat.test.jsonl.gz", "guesswhat.test.jsonl"],
}


@dataclass(frozen=True)
class Source:
    """Where the raw files are, and what they held when they were checked."""

    kind: str  # the value of `data.source`
    folder: str  # holds the files and the pictures
    # By split, or under "instances" for annotations that are not split. Each file has a `name` within the
    # folder and a `sha256`. A file of recorded games also has their number, `games`.
    files: dict[str, dict[str, Any]]
    pictures: dict[str, int] = field(default_factory=dict)  # how many pictures were unusual, by reason

    def path(self, key: str) -> Path:
        return Path(self.folder) / self.files[key]["name"]

    def save(self, folder: Path) -> None:
        write_json(folder / "source.json", "source", asdict(self))

    @classmethod
    def load(cls, folder: Path, home: Path = Path()) -> Self:
        """Read the record in `folder`. A relative path in it starts from `home`, the project's root."""
        source = cls(**read_json(folder / "source.json", "source"))
        if source.kind == "demo":  # generated files lie beside the record, wherever that has been moved
            return replace(source, folder=str(folder))
        return replace(source, folder=str(home / source.folder))


def games_file(folder: Path, split: str) -> Path:
    """Return the file in `folder` that holds a split's recorded games."""
    for name in GAME_FILE_NAMES[split]:
        if (folder / name).is_file():
            return folder / name
    raise GuessWhatError(f"data.path: {folder} holds no {' or '.join(GAME_FILE_NAMES[split])}")
