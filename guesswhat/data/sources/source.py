"""The record of where a data source's raw files are, so that later stages can read them in place.

The stage `download` saves it as source.json. The raw files can be tens of gigabytes, and are never copied.
"""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.formats import read_json, write_json

# What each split's file of GuessWhat?! games may be called. The first name that is in the folder is used.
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

    kind: str  # the setting `data.source` in params.yaml: "demo", "coco" or "guesswhat"
    folder: str  # holds the files and the pictures
    # An entry for each file of games or of annotations. The key is the file's split, or "instances" for
    # annotations that are not split. An entry has the file's `name` within the folder and its `sha256`.
    # The entry of a file of games also has `games`, the number of games in the file.
    files: dict[str, dict[str, Any]]
    # How many pictures were usable but unusual, by reason, such as a size that differs from the annotations.
    pictures: dict[str, int] = field(default_factory=dict)

    def path(self, key: str) -> Path:
        """Return the path of the file that has this key in `files`."""
        return Path(self.folder) / self.files[key]["name"]

    def save(self, folder: Path) -> None:
        write_json(folder / "source.json", "source", asdict(self))

    @classmethod
    def load(cls, folder: Path, home: Path = Path()) -> Self:
        """Read source.json in `folder`. A relative data folder is resolved from `home`, the project root."""
        source = cls(**read_json(folder / "source.json", "source"))
        # The demo's generated files lie beside source.json, even if its folder has moved since it was saved.
        if source.kind == "demo":
            return replace(source, folder=str(folder))
        return replace(source, folder=str(home / source.folder))


def games_file(folder: Path, split: str) -> Path:
    """Return the file in `folder` that holds a split's games."""
    for name in GAME_FILE_NAMES[split]:
        if (folder / name).is_file():
            return folder / name
    raise GuessWhatError(f"data.path: {folder} holds no {' or '.join(GAME_FILE_NAMES[split])}")
