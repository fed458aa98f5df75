"""Share the scenes out among the three splits, and keep the copies and tiles of a photo together."""

import random
import re
from collections import Counter, defaultdict
from itertools import islice
from typing import Any

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.games.records import SPLITS, Picture, split_sizes
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.sources.coco.export import WHOLE
from guesswhat.data.sources.coco.scenes import MAX_OBJECTS, MIN_OBJECTS, Scenes

_AUGMENTED = re.compile(r"([^/\\]+)\.rf\.[0-9a-zA-Z]{8,}\.\w+$")  # Roboflow's SOURCE_jpg.rf.HASH.jpg
_SUFFIX = re.compile(r"[._](jpe?g|png|webp|avif|tiff?|gif|bmp)$", re.IGNORECASE)
_CORNERS = re.compile(r"(.+)_(\d+)_(\d+)_(\d+)_(\d+)")  # SAHI's PHOTO_X1_Y1_X2_Y2
_TILE = re.compile(
    r"(.+?)(?:__[\d.]+__\d+___\d+"  # DOTA's PHOTO__SCALE__X___Y
    r"|[-_](?:tile|patch|slice|crop)[-_]?\d+[-_]\d+"
    r"|(?<=\d)[-_](?:tile|patch|slice|crop)[-_]?\d+"  # but not floor_tile_7
    r"|(?:[-_](?:tile|patch|slice|crop))?[-_](?:x\d+[-_]?y|r\d+[-_]?c|row[-_]?\d+[-_]col[-_]?)\d+)",
    re.IGNORECASE,
)


def _stem(picture: Picture) -> str:
    source = _AUGMENTED.search(picture.file_name)
    return _SUFFIX.sub("", source[1] if source else re.split(r"[/\\]", picture.file_name)[-1])


def cut_from(picture: Picture) -> str | None:
    """Return the name of the photo that this picture is a tile of, if its own name tells one."""
    if corners := _CORNERS.fullmatch(stem := _stem(picture)):
        x1, y1, x2, y2 = map(int, corners.groups()[1:])
        # Four numbers may also be a date, so they must have the picture's shape. Tiles may have been scaled.
        if (
            min(x2 - x1, y2 - y1) >= 32
            and abs((x2 - x1) / (y2 - y1) * picture.height / picture.width - 1) < 0.01
        ):
            return corners[1]
    return tile[1] if (tile := _TILE.fullmatch(stem)) else None


def photos(scenes: Scenes) -> list[int]:
    """Return for each scene the index of the first one that shows the same photo."""
    folder, first = PictureFolder(scenes.export.folder), list(range(len(scenes.scenes)))
    sizes = {file: folder.bytes_of(file) for file in scenes.files if file}
    of_size, seen = Counter(sizes.values()), dict[tuple[str, ...], int]()

    tiled = [cut_from(scene.picture) for scene in scenes.scenes]
    wholes = set(tiled)

    def root(index: int) -> int:
        while first[index] != index:
            index = first[index]
        return index

    for index, (scene, split, file) in enumerate(
        zip(scenes.scenes, scenes.splits, scenes.files, strict=True)
    ):
        marks: list[tuple[str, ...]] = [("file", file) if file else ("name", split, scene.picture.file_name)]
        if file and of_size[sizes[file]] > 1 and (digest := folder.sha256(file)):
            marks.append(("bytes", digest))
        if source := _AUGMENTED.search(scene.picture.file_name):
            marks.append(("source", source[1]))
        if (whole := tiled[index] or _stem(scene.picture)) in wholes:
            marks.append(("tiles", whole))
        for mark in marks:
            low, high = sorted((root(seen.setdefault(mark, index)), root(index)))
            first[high] = low
    return list(map(root, range(len(first))))


def split_scenes(scenes: Scenes, photo_of: list[int], seed: int) -> dict[str, list[int]]:
    """Return each split's scenes, by index. What the export lacks is drawn from its training pictures."""
    given, pool = {split: list[int]() for split in SPLITS}, defaultdict[int, list[int]](list)
    for index, split in enumerate(scenes.splits):
        (pool[photo_of[index]] if split in (WHOLE, "train") else given[split]).append(index)
    drawn = [split for split in SPLITS if not given[split]]
    if len(pool) < len(drawn):
        what = "pictures" if WHOLE in scenes.export.files else "training pictures"
        raise GuessWhatError(
            f"{scenes.export.name}: {len(pool)} {what} hold {MIN_OBJECTS} to {MAX_OBJECTS} objects, "
            f"if copies and tiles count as one, "
            f"and each of {', '.join(drawn)} needs at least one.{scenes.losses()}"
        )
    sizes = {split: size for split, size in split_sizes(len(pool)).items() if split in drawn[1:]}
    copies = list(pool.values())
    random.Random(seed).shuffle(copies)
    shuffled = iter(copies)
    for split, size in ({"train": len(pool) - sum(sizes.values())} | sizes).items():
        given[split] = sorted(index for same in islice(shuffled, size) for index in same)
    return given


def count_copies(photo_of: list[int], splits: dict[str, list[int]]) -> dict[str, Any]:
    shown = {split: {photo_of[index] for index in own} for split, own in splits.items()}
    in_splits = Counter(photo for own in shown.values() for photo in own)
    return {
        "pictures": len(photo_of) - len(set(photo_of)),  # beyond the first of each photo
        "across_splits": sum(in_splits[photo] > 1 for photo in photo_of),
        "test_seen_in_training": sum(photo_of[i] in shown.get("train", ()) for i in splits.get("test", ())),
    }
