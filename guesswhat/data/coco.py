"""Scenes, that is pictures with their objects, from a COCO-format `instances.json`."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import msgspec

from guesswhat.data.records import Object, Picture
from guesswhat.errors import GuessWhatError

MIN_OBJECTS, MAX_OBJECTS = 3, 20


class _Image(msgspec.Struct):
    id: int
    file_name: str
    width: int
    height: int


class _Annotation(msgspec.Struct):
    id: int
    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: bool = False


class _Category(msgspec.Struct):
    id: int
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


def read_scenes(path: Path) -> Scenes:
    """Return the pictures that hold 3 to 20 objects, crowds and empty boxes aside."""
    try:
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        instances = msgspec.json.decode(content, type=_Instances, strict=False)
    except (OSError, msgspec.DecodeError, UnicodeError) as error:
        raise GuessWhatError(f"{path}: {error}") from error
    names = {category.id: category.name for category in instances.categories}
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
        if MIN_OBJECTS <= len(objects[picture.id]) <= MAX_OBJECTS:
            scenes.append(Scene(picture, sorted(objects[picture.id])))
        else:
            left_out[f"pictures with under {MIN_OBJECTS} or over {MAX_OBJECTS} objects"] += 1
    groups = {c.name: c.supercategory for c in instances.categories if c.supercategory}
    return Scenes(scenes, groups, dict(left_out))
