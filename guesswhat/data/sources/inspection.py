"""The work of `guesswhat inspect`: read a user's data as the pipeline would, and summarise it.

The data is either recorded games in the GuessWhat?! format, or an *export*: pictures with their boxes in
COCO's format, as an annotation tool writes them.
"""

import zlib
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import SPLITS
from guesswhat.data.sources.census import Census, odd_boxes
from guesswhat.data.sources.coco_duplicates import find_copies, find_videos
from guesswhat.data.sources.coco_export import UNSPLIT, Export
from guesswhat.data.sources.coco_scenes import read_scenes
from guesswhat.data.sources.coco_splits import count_copies
from guesswhat.data.sources.layouts import read_split
from guesswhat.data.sources.limits import MAX_LINE_BYTES, open_decompressed
from guesswhat.data.sources.source import GAME_FILE_NAMES, games_file
from guesswhat.data.wording import wordings

_MISSING_LISTED = 50  # the summary names at most this many missing pictures


def inspect_path(path: Path) -> dict[str, Any]:
    """Return the summary of a file or a folder.

    The summary's `kind` is "games" for one file of games, "splits" for a folder with such a file for each
    split, or "instances" for an export.
    """
    if path.is_dir():
        return _inspect_splits(path) if _holds_games(path) else _inspect_export(path)
    if _is_annotation_file(path):
        return _inspect_export(path)
    summary, _ = _count_games(path)
    return {"kind": "games", **summary}


def _holds_games(folder: Path) -> bool:
    return any((folder / name).is_file() for names in GAME_FILE_NAMES.values() for name in names)


def _is_annotation_file(path: Path) -> bool:
    """Return whether a file holds COCO annotations and not games. Its content decides, or else its suffix."""
    start = b""
    # An error is ignored here, because the file is read again afterwards, and that reader reports it.
    with suppress(OSError, EOFError, zlib.error), open_decompressed(path) as file:
        start = file.read(MAX_LINE_BYTES)
    if b'"qas"' in start:  # the key of a game's questions and answers
        return False
    return b'"images"' in start or b'"annotations"' in start or ".json" in path.suffixes


def _count_games(path: Path) -> tuple[dict[str, Any], set[str]]:
    """Return the summary of one file of games, and the file names of its pictures."""
    census = Census()
    picture_names = set()
    for _, game in read_split(path):
        census.admit(game)
        picture_names.add(game.picture.file_name)
    return census.summary(), picture_names


def _inspect_splits(folder: Path) -> dict[str, Any]:
    """Summarise a folder with a file of games for each split."""
    pictures = PictureFolder(folder)
    summaries = {}
    picture_names: set[str] = set()
    for split in SPLITS:
        summaries[split], names = _count_games(games_file(folder, split))
        picture_names |= names
    missing = [name for name in sorted(picture_names) if name not in pictures]
    return {"kind": "splits", "splits": summaries, **_missing_pictures(missing)}


def _inspect_export(path: Path) -> dict[str, Any]:
    """Summarise an export. Only its own splits are reported, and not those that `prepare` would draw."""
    export = Export.find(path)
    exported = read_scenes(export)
    videos = find_videos(exported)
    splits = defaultdict(list)
    categories = []  # one item for each object, so with repeats
    odd: Counter[str] = Counter()  # the boxes that are unusual but usable, by reason
    missing = []
    for index, (picture, objects) in enumerate(exported.scenes):
        splits[exported.splits[index]].append(index)
        categories += [obj.category for obj in objects]
        odd.update(odd_boxes(picture, objects))
        if not exported.files[index]:
            missing.append(picture.file_name)
    # The categories that questions will call by another name, such as `C++`, whose signs must be spelled out.
    reworded = {name: text for name, text in wordings(categories).items() if text != name.replace("_", " ")}
    return {
        "kind": "instances",
        "files": [file.relative_to(export.folder).as_posix() for file in export.files.values()],
        "pictures": len(exported.scenes),
        "objects": len(categories),
        "categories": len(set(categories)),
        "super_categories": len(set(exported.super_categories.values())),
        "splits": {split: len(indices) for split, indices in splits.items() if split != UNSPLIT},
        "copies": count_copies(find_copies(exported), videos, splits),
        "videos": len(videos),
        "video_frames": sum(len(video) for video in videos),
        "reworded": reworded,
        "left_out": exported.left_out.counts,
        "odd": odd + exported.odd.counts,
        # For each reason, where its first record is, such as `a.json: images[3]`.
        "first_of_each": exported.left_out.first | exported.odd.first,
        **_missing_pictures(missing),
    }


def _missing_pictures(names: list[str]) -> dict[str, Any]:
    return {"missing_pictures": len(names), "first_missing": names[:_MISSING_LISTED]}
