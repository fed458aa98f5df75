"""Scenes, that is pictures with their objects, from a COCO-format `instances.json`."""

import gzip
import re
import zlib
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import msgspec

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.games.records import Object, Picture
from guesswhat.data.sources.limits import BOM, INSTANCES_BYTES, Coordinate, Id, Side, check_depth, unzipped

MIN_OBJECTS, MAX_OBJECTS = 3, 20


class _Image(msgspec.Struct):
    id: Id
    file_name: str
    width: Side
    height: Side


class _Annotation(msgspec.Struct):
    id: Id
    image_id: Id
    category_id: Id
    bbox: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    iscrowd: bool | None = None


class _Category(msgspec.Struct):
    id: Id
    name: str
    supercategory: str | None = None


class _Instances(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


class Scene(NamedTuple):
    picture: Picture
    objects: list[Object]


class Scenes(NamedTuple):
    scenes: list[Scene]
    groups: dict[str, str]  # the super-category of each category that has one
    left_out: dict[str, int]  # by reason


def _decode(path: Path) -> _Instances:
    try:
        with unzipped(path) as file:
            # Measured first, so that a file past the limit is never held in memory.
            size = file.seek(INSTANCES_BYTES + 1) if isinstance(file, gzip.GzipFile) else path.stat().st_size
            if size > INSTANCES_BYTES:
                raise ValueError(f"it is larger than {INSTANCES_BYTES:,} bytes")
            file.seek(0)
            content = file.read().removeprefix(BOM)
        check_depth(content)
        return msgspec.json.decode(content, type=_Instances, strict=False)
    except msgspec.DecodeError as error:
        # A value of the wrong type is named by its key. Broken JSON has a byte, or has run out.
        byte = re.search(r"\(byte (\d+)\)", str(error))
        line = content.count(b"\n", 0, int(byte[1]) if byte else None) + 1
        where = "" if isinstance(error, msgspec.ValidationError) else f", line {line}"
        raise GuessWhatError(f"{path}{where}: {error}") from error
    except (OSError, EOFError, zlib.error, ValueError) as error:
        raise GuessWhatError(f"{path}: {error}") from error


def read_scenes(path: Path) -> Scenes:
    """Return the pictures that hold 3 to 20 objects, crowds and empty boxes aside."""
    instances, names = _decode(path), dict[int, str]()
    for category in instances.categories:
        category.name = normalize("NFC", category.name)
        if names.setdefault(category.id, category.name) != category.name:
            raise GuessWhatError(f"{path}: category id {category.id} has two names")
    pictures: dict[int, Picture] = {}
    for image in instances.images:
        if image.id in pictures:
            raise GuessWhatError(f"{path}: image id {image.id} occurs twice")
        if image.width <= 0 or image.height <= 0:
            raise GuessWhatError(f"{path}: image {image.id} has the size {image.width} x {image.height}")
        pictures[image.id] = Picture(image.id, image.file_name, image.width, image.height)

    left_out: Counter[str] = Counter()
    objects = defaultdict(list)
    for box in instances.annotations:
        if box.image_id not in pictures:
            raise GuessWhatError(f"{path}: annotation {box.id}: image {box.image_id} is not listed")
        if box.category_id not in names:
            raise GuessWhatError(f"{path}: annotation {box.id}: category {box.category_id} is not listed")
        if box.iscrowd:
            left_out["crowd boxes"] += 1
        elif min(box.bbox[2:]) <= 0:
            left_out["boxes with no area"] += 1
        else:
            objects[box.image_id].append(Object(box.id, names[box.category_id], box.category_id, box.bbox))

    scenes = []
    for picture in sorted(pictures.values()):
        if twice := [each for each, count in Counter(o.id for o in objects[picture.id]).items() if count > 1]:
            raise GuessWhatError(f"{path}: annotation id {twice[0]} occurs twice in image {picture.id}")
        if MIN_OBJECTS <= len(objects[picture.id]) <= MAX_OBJECTS:
            scenes.append(Scene(picture, sorted(objects[picture.id])))
        else:
            left_out[f"pictures with under {MIN_OBJECTS} or over {MAX_OBJECTS} objects"] += 1
    given = {c.name: normalize("NFC", c.supercategory or "").strip() for c in instances.categories}
    groups = {name: group for name, group in given.items() if group.lower() not in ("", "none", "null")}
    return Scenes(scenes, groups, dict(left_out))
