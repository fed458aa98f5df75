"""Scenes, that is pictures with their objects, from an export. What cannot be used is counted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Object, Picture, Scene
from guesswhat.data.sources.coco_annotations import (
    ADVICE,
    Instances,
    Key,
    Record,
    Tally,
    Unusable,
    are_corners,
    as_key,
    as_name,
    as_number,
    as_text,
    read_box,
)
from guesswhat.data.sources.coco_export import Export, subset_of, top_folder

MIN_OBJECTS, MAX_OBJECTS = 3, 20

_NAMES = "file_name", "coco_url", "url", "path", "flickr_url"  # the first that a record has names its picture
_PLACES = "path", "folder", "coco_url", "url"  # any of these may add the folder that the name lacks

T = TypeVar("T")


class Frame(NamedTuple):
    """A picture's place in a video, where its record gives one."""

    video: str
    number: float | None


class _Image(NamedTuple):
    name: str
    width: int  # 0 where the record has none
    height: int
    frame: Frame | None


@dataclass
class Scenes:
    export: Export
    scenes: list[Scene] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)  # for each scene, its file's key in `export.files`
    files: list[str | None] = field(default_factory=list)  # and where its picture is, if that was found
    frames: list[Frame | None] = field(default_factory=list)  # and its place in a video
    groups: dict[str, str] = field(default_factory=dict)  # the super-category of each category that has one
    left_out: Tally = field(default_factory=Tally)
    odd: Tally = field(default_factory=Tally)  # what was kept, but not as it is written

    def losses(self) -> str:
        lines = [
            f"\n{count:,} {reason}, first at {self.left_out.first[reason]}. {ADVICE.get(reason, '')}".rstrip()
            for reason, count in self.left_out.counts.most_common()
        ]
        return f" These were left out:{''.join(lines)}" if lines else ""


def read_scenes(export: Export) -> Scenes:
    """Return the pictures that hold 3 to 20 usable objects."""
    reader = _Reader(export)
    for split, path in export.files.items():
        reader.read(split, path)
    found = reader.found
    if not found.scenes:
        raise GuessWhatError(f"{export.name}: no picture is left to play with.{found.losses()}")
    if are_corners([(picture, each.bbox) for picture, objects in found.scenes for each in objects]):
        raise GuessWhatError(
            f"{export.name}: the boxes seem to be two corners, x1, y1, x2, y2. "
            "COCO's are x, y, width, height; convert them"
        )
    if len({scene.picture.id for scene in found.scenes}) < len(found.scenes):  # each file counts anew
        found.scenes = [
            Scene(picture._replace(id=n), objects) for n, (picture, objects) in enumerate(found.scenes, 1)
        ]
    return found


class _Reader:
    def __init__(self, export: Export) -> None:
        self.found, self.folder, self.everywhere = Scenes(export), export.folder, PictureFolder(export.folder)
        self.left_out = self.found.left_out
        self.owners: dict[str, str] = {}  # the name in the record that leads to each file

    def read(self, split: str, path: Path) -> None:
        instances = Instances(path, path.relative_to(self.folder).as_posix())
        pictures = PictureFolder(self.folder, top_folder(path), subset_of(path))
        images = self._by_id("pictures", self._images(instances, pictures))
        objects = self._objects(instances, images)
        files = {key: self._claim(pictures, image.name, path) for key, (_, image) in images.items()}
        for number, key in sorted(zip(_numbered(list(images)), images, strict=True)):
            place, (name, width, height, frame) = images[key]
            file = files[key]
            if not MIN_OBJECTS <= len(objects[key]) <= MAX_OBJECTS:
                self.left_out.add(f"pictures with under {MIN_OBJECTS} or over {MAX_OBJECTS} objects", place)
                continue
            if file and self.everywhere.locate(name) != file:
                name = file
            elif not file and name in self.everywhere:  # another subset has a picture of that name
                name = f"{name} (of {instances.name.replace('/', ' ')})"
            if min(width, height) <= 0:
                if not (size := self.everywhere.size_of(name)):
                    self.left_out.add("pictures with no size, and no readable file to take it from", place)
                    continue
                self.found.odd.add("pictures whose size was taken from their file", place)
                width, height = size
            self.found.scenes.append(Scene(Picture(number, name, width, height), objects[key]))
            self.found.splits.append(split)
            self.found.files.append(file)
            self.found.frames.append(frame)

    def _claim(self, pictures: PictureFolder, name: str, path: Path) -> str | None:
        plain = Path(name.replace("\\", "/")).as_posix()
        if (file := pictures.locate(name)) and (other := self.owners.setdefault(file, plain)) != plain:
            raise GuessWhatError(
                f"{path}: two records lead to one file: {other} and {plain} would both be {file}. "
                "Put each picture where its `file_name` says, with the folders that tell them apart"
            )
        return file

    def _by_id(
        self, kind: str, listed: Iterator[tuple[str, Key | None, T | None]]
    ) -> dict[Key, tuple[str, T]]:
        """Leave out all the records that share an id and differ. Nothing tells which one a box means."""
        kept, shared = dict[Key, tuple[str, T]](), set[Key]()
        for place, key, value in listed:
            if key is None or value is None:
                self.left_out.add(f"{kind} with no id or no name", place)
            elif kept.setdefault(key, (place, value))[1] != value:
                shared.add(key)
                self.left_out.add(f"{kind} that share an id", place)
        for key in shared:
            self.left_out.add(f"{kind} that share an id", kept[key][0])
        return {key: value for key, value in kept.items() if key not in shared}

    def _images(
        self, instances: Instances, pictures: PictureFolder
    ) -> Iterator[tuple[str, Key | None, _Image | None]]:
        for place, image in instances.records("images"):
            width, height = (round(as_number(image.get(side)) or 0) for side in ("width", "height"))
            name = _name_of(image, pictures)
            frame = _frame_of(image, instances.name)
            yield place, as_key(image.get("id")), _Image(name, width, height, frame) if name else None

    def _categories(self, instances: Instances) -> Iterator[tuple[str, Key | None, str | None]]:
        for place, category in instances.records("categories"):
            name = as_name(category.get("name"))
            group = (as_name(category.get("supercategory")) or "").strip()
            if name and group.lower() not in ("", "none", "null", "nan"):
                self.found.groups[name] = group
            yield place, as_key(category.get("id")), name

    def _objects(
        self, instances: Instances, images: dict[Key, tuple[str, _Image]]
    ) -> dict[Key, list[Object]]:
        names = self._by_id("categories", self._categories(instances))
        numbers = dict(zip(names, _numbered(list(names)), strict=True))
        found: dict[Key, list[tuple[Key | None, Object]]] = {key: [] for key in images}
        for place, annotation in instances.records("annotations"):
            image, category = (as_key(annotation.get(key)) for key in ("image_id", "category_id"))
            try:
                if image is None or image not in images:
                    raise Unusable("boxes whose picture is not listed")
                if category is None or category not in names:
                    raise Unusable("boxes whose category is not listed")
                box, odd = read_box(annotation)
            except Unusable as reason:
                self.left_out.add(str(reason), place)
                continue
            for each in odd:
                self.found.odd.add(each, place)
            unnumbered = Object(0, names[category][1], numbers[category], box)
            found[image].append((as_key(annotation.get("id")), unnumbered))
        return {image: _with_ids(own) for image, own in found.items()}


def _name_of(image: Record, pictures: PictureFolder) -> str | None:
    """Return the picture's name, with the folder from another key if that leads to another file."""
    name = next(filter(None, (as_text(image.get(key)) for key in _NAMES)), None)
    if not name or "/" in name.replace("\\", "/"):
        return name
    for place in filter(None, (as_text(image.get(key)) for key in _PLACES)):
        is_whole = unquote(place).replace("\\", "/").rpartition("/")[2] == name
        longer = place if is_whole else f"{place}/{name}"
        if pictures.locate(longer) not in (None, pictures.locate(name)):
            return longer
    return name


def _frame_of(image: Record, file: str) -> Frame | None:
    """COCO-VID, TAO and other formats for tracking add these keys. Each file numbers its videos anew."""
    video = as_key(image.get("video_id"))
    if video is None or video == -1:
        return None
    return Frame(f"{file}: {video}", as_number(image.get("frame_id", image.get("frame_index"))))


def _with_ids(objects: list[tuple[Key | None, Object]]) -> list[Object]:
    ids = _numbered([key for key, _ in objects])
    return sorted(each._replace(id=number) for number, (_, each) in zip(ids, objects, strict=True))


def _numbered(keys: Sequence[Key | None]) -> list[int]:
    """Keep the ids if they are different whole numbers. Otherwise count from 1."""
    numbers = [key for key in keys if isinstance(key, int)]
    return numbers if len(set(numbers)) == len(keys) else list(range(1, len(keys) + 1))
