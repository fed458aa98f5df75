"""Find the annotation files of an export, and the split that each one holds."""

import re
from pathlib import Path
from typing import NamedTuple, Self

from guesswhat.config.errors import GuessWhatError

WHOLE = "instances"  # the key of a file that holds no split of its own

# The first line that matches any file counts.
_PATTERNS = (
    ("instances.json", "instances.json.gz"),
    (
        "annotations/instances*.json*",  # CVAT and COCO
        "instances_*.json*",
        "result.json",  # Label Studio
        "result_coco.json",
        "_annotations.coco.json",  # Roboflow
        "*/_annotations.coco.json",
        "labels.json",  # FiftyOne
        "*/labels.json",
        "annotations.json",  # labelme
        "*/annotations.json",
    ),
    ("*.json", "annotations/*.json", "*/result.json", "*/annotations/instances*.json"),
)
_SPLITS = {"train": "train(ing)?", "valid": "val(id|idation)?", "test": "test(ing)?"}
_LISTED = 12


class Export(NamedTuple):
    folder: Path  # all its files lie in here
    files: dict[str, Path]  # by split, or one file under `WHOLE`

    @classmethod
    def find(cls, path: Path) -> Self:
        """`path` is the export's top folder, or one annotation file."""
        if not path.is_dir():
            return cls(top_folder(path), {WHOLE: path})
        files = _candidates(path)
        folder = path.parent if path.name == "annotations" else path
        if len(files) == 1:
            return cls(folder, {WHOLE: files[0]})
        names = [file.relative_to(path).as_posix() for file in files]
        splits = list(map(_split_in, names))
        if "train" in splits and WHOLE not in splits and len(set(splits)) == len(splits):
            return cls(folder, {split: files[splits.index(split)] for split in _SPLITS if split in splits})
        more = f", and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
        raise GuessWhatError(
            f"{path}: several files could hold the annotations, and they are not one for each split. "
            f"Name one of them in the folder's place: {', '.join(names[:_LISTED])}{more}"
        )

    @property
    def name(self) -> Path:
        return self.files.get(WHOLE, self.folder)


def top_folder(file: Path) -> Path:
    return file.parent.parent if file.parent.name == "annotations" else file.parent


def subset_of(file: Path) -> str:
    """CVAT and COCO name a file and its folder of pictures after the subset."""
    return file.name.removesuffix(".gz").removesuffix(".json").removeprefix("instances_")


def _candidates(folder: Path) -> list[Path]:
    for patterns in _PATTERNS:
        files = [file for pattern in patterns for file in sorted(folder.glob(pattern)) if _fits(file, folder)]
        if files:
            return files[:1] if patterns is _PATTERNS[0] else files
    raise GuessWhatError(
        f"{folder}: holds no COCO annotations, such as instances.json, annotations/instances_SUBSET.json, "
        "result.json, train/_annotations.coco.json, labels.json or annotations.json. "
        "Export in COCO format and unpack the zip, or name the annotation file itself"
    )


def _fits(file: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts)
    return file.is_file() and file.name.endswith((".json", ".json.gz")) and not is_hidden


def _split_in(name: str) -> str:
    words = re.findall("[a-z]+", name.lower())
    named = [split for split, spelling in _SPLITS.items() if any(re.fullmatch(spelling, w) for w in words)]
    return named[0] if len(named) == 1 else WHOLE
