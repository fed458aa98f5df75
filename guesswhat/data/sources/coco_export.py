"""Find the annotation files of an export, and the split that each one holds.

An *export* is what an annotation tool writes: pictures, and their boxes in COCO's JSON format. Each tool
names and places its files differently. Some write one file for all pictures, and others one for each split.
"""

import re
from pathlib import Path
from typing import NamedTuple, Self

from guesswhat.config.errors import GuessWhatError

UNSPLIT = "instances"  # used instead of a split's name, for a file that is not of one split

# The annotation files are looked for under these three sets of names. The first set with a match is used.
# The comments name the annotation tool or the dataset that uses each pattern.
_PREFERRED_NAMES = ("instances.json", "instances.json.gz")
_PATTERNS_OF_TOOLS = (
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
)
_OTHER_PATTERNS = ("*.json", "annotations/*.json", "*/result.json", "*/annotations/instances*.json")

_WORDS_FOR_SPLIT = {
    "train": {"train", "training"},
    "valid": {"val", "valid", "validation"},
    "test": {"test", "testing"},
}
_FILES_LISTED = 12  # an error message names at most this many files


class Export(NamedTuple):
    """Where an export's annotation files are."""

    folder: Path  # holds the annotation files and the pictures
    files: dict[str, Path]  # the annotation file of each split, or a single file under the key `UNSPLIT`

    @classmethod
    def find(cls, path: Path) -> Self:
        """Return the export at `path`, which is its top folder or one annotation file."""
        if not path.is_dir():
            return cls(top_folder(path), {UNSPLIT: path})
        files = _annotation_files(path)
        # If the user has named the subfolder `annotations`, the pictures lie beside it.
        folder = path.parent if path.name == "annotations" else path
        if len(files) == 1:
            return cls(folder, {UNSPLIT: files[0]})

        names = [file.relative_to(path).as_posix() for file in files]
        by_split = {_split_named_in(name): file for name, file in zip(names, files, strict=True)}
        is_one_for_each_split = len(by_split) == len(files) and UNSPLIT not in by_split
        if is_one_for_each_split and "train" in by_split:
            return cls(folder, {split: by_split[split] for split in _WORDS_FOR_SPLIT if split in by_split})

        listed = ", ".join(names[:_FILES_LISTED])
        if len(names) > _FILES_LISTED:
            listed += f", and {len(names) - _FILES_LISTED} more"
        raise GuessWhatError(
            f"{path}: several files could hold the annotations, and they are not one for each split. "
            f"Name one of them in the folder's place: {listed}"
        )

    @property
    def name(self) -> Path:
        """The path by which error messages refer to the export: its single file, or else its folder."""
        return self.files.get(UNSPLIT, self.folder)


def top_folder(file: Path) -> Path:
    """Return the folder in which to look for the pictures of an annotation file."""
    return file.parent.parent if file.parent.name == "annotations" else file.parent


def subset_of(file: Path) -> str:
    """Return the subset that an annotation file is named after: `val2017` for `instances_val2017.json`.

    The COCO dataset and the tool CVAT keep that file's pictures in a folder with the subset's name.
    """
    return file.name.removesuffix(".gz").removesuffix(".json").removeprefix("instances_")


def _annotation_files(folder: Path) -> list[Path]:
    """Return the files that may hold the annotations, or raise an error if there is none."""
    preferred = _matching(folder, _PREFERRED_NAMES)
    if preferred:
        return preferred[:1]
    files = _matching(folder, _PATTERNS_OF_TOOLS) or _matching(folder, _OTHER_PATTERNS)
    if not files:
        raise GuessWhatError(
            f"{folder}: holds no COCO annotations, such as instances.json, "
            "annotations/instances_SUBSET.json, "
            "result.json, train/_annotations.coco.json, labels.json or annotations.json. "
            "Export in COCO format and unpack the zip, or name the annotation file itself"
        )
    return files


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    """Return the JSON files that match these patterns. Skip hidden files, which macOS adds to zips."""
    files = []
    for pattern in patterns:
        for file in sorted(folder.glob(pattern)):
            is_hidden = any(part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts)
            if file.is_file() and file.name.endswith((".json", ".json.gz")) and not is_hidden:
                files.append(file)
    return files


def _split_named_in(name: str) -> str:
    """Return the split that a file's path names, or `UNSPLIT` if it names none or several."""
    words = set(re.findall("[a-z]+", name.lower()))
    named = [split for split, split_words in _WORDS_FOR_SPLIT.items() if words & split_words]
    return named[0] if len(named) == 1 else UNSPLIT
