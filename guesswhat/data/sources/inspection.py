"""Check games or a COCO export, as a file or a folder, and sum them up."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import SPLITS
from guesswhat.data.sources.census import Census, odd_boxes
from guesswhat.data.sources.coco_export import WHOLE, Export
from guesswhat.data.sources.coco_scenes import read_scenes
from guesswhat.data.sources.coco_splits import count_copies, find_videos, photos
from guesswhat.data.sources.layouts import read_split
from guesswhat.data.sources.limits import LINE_BYTES, unzipped
from guesswhat.data.sources.source import NAMES, games_file
from guesswhat.data.wording import wordings

_LISTED = 50


def inspect_path(path: Path) -> dict[str, Any]:
    if not path.is_dir():
        return _of_export(path) if _holds_scenes(path) else {"kind": "games"} | _of_games(path, set())
    if not any((path / name).is_file() for names in NAMES.values() for name in names):
        return _of_export(path)
    names, folder = set[str](), PictureFolder(path)
    splits = {split: _of_games(games_file(path, split), names) for split in SPLITS}
    return {"kind": "splits", "splits": splits} | _missing(
        name for name in sorted(names) if name not in folder
    )


def _of_games(path: Path, pictures: set[str]) -> dict[str, Any]:
    census = Census()
    for _, game in read_split(path):
        pictures.add(census.admit(game).picture.file_name)
    return census.summary()


def _of_export(path: Path) -> dict[str, Any]:
    found, splits = read_scenes(export := Export.find(path)), defaultdict(list)
    names = [each.category for scene in found.scenes for each in scene.objects]
    for index, split in enumerate(found.splits):
        splits[split].append(index)
    videos = find_videos(found)
    return {
        "kind": "instances",
        "files": [file.relative_to(export.folder).as_posix() for file in export.files.values()],
        "pictures": len(found.scenes),
        "objects": len(names),
        "categories": len(set(names)),
        "super_categories": len(set(found.groups.values())),
        "splits": {split: len(own) for split, own in splits.items() if split != WHOLE},
        "copies": count_copies(photos(found), videos, splits),
        "videos": len(videos),
        "video_frames": sum(map(len, videos)),
        "reworded": {name: text for name, text in wordings(names).items() if text != name.replace("_", " ")},
        "left_out": found.left_out.counts,
        "odd": Counter(reason for scene in found.scenes for reason in odd_boxes(*scene)) + found.odd.counts,
        "first_of_each": found.left_out.first | found.odd.first,
    } | _missing(s.picture.file_name for s, file in zip(found.scenes, found.files, strict=True) if not file)


def _missing(names: Iterable[str]) -> dict[str, Any]:
    names = list(names)
    return {"missing_pictures": len(names), "first_missing": names[:_LISTED]}


def _holds_scenes(path: Path) -> bool:
    """Go by the content, and where that does not tell, by the name."""
    head = b""
    with suppress(OSError, EOFError, zlib.error), unzipped(path) as file:  # the reader will word the fault
        head = file.read(LINE_BYTES)
    if b'"qas"' in head:
        return False
    return b'"images"' in head or b'"annotations"' in head or ".json" in path.suffixes
