"""Read the scenes of an export. A *scene* is a picture with its objects, on which games can be played.

An *export* is what an annotation tool writes: pictures, and files in COCO's format that list `images`,
`categories` and `annotations`. This module joins those lists by their ids, and finds each picture's file.
A record that cannot be used does not stop the reading. It is left out and counted, together with its *place*,
such as `result.json: images[3]`, so that the user can look it up.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Object, Picture, Scene
from guesswhat.data.sources.coco_annotations import (
    ADVICE,
    AnnotationFile,
    Record,
    RecordId,
    UnusableBox,
    as_id,
    as_name,
    as_number,
    as_text,
    boxes_are_corners,
    read_box,
)
from guesswhat.data.sources.coco_export import Export, subset_of, top_folder

# A scene has as many objects as a game of the real dataset may have.
MIN_OBJECTS = 3
MAX_OBJECTS = 20

_NAME_KEYS = ("file_name", "coco_url", "url", "path", "flickr_url")  # the first that a record has is its name
_FOLDER_KEYS = ("path", "folder", "coco_url", "url")  # any of these may add the folder that the name lacks
_NO_SUPER_CATEGORY = ("", "none", "null", "nan")

Value = TypeVar("Value")


class VideoFrame(NamedTuple):
    """A picture's position in a video, where its record gives one."""

    video: str
    number: float | None


@dataclass
class Tally:
    """Counts records by reason, and notes the place of the first record for each reason."""

    counts: Counter[str] = field(default_factory=Counter)
    first: dict[str, str] = field(default_factory=dict)

    def add(self, reason: str, place: str) -> None:
        self.counts[reason] += 1
        self.first.setdefault(reason, place)


@dataclass
class ExportedScenes:
    """All that was read from an export. The four lists have one item for each scene."""

    export: Export
    scenes: list[Scene] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)  # the key in `export.files` of the file that lists it
    files: list[str | None] = field(default_factory=list)  # its picture's path in the folder, if it was found
    frames: list[VideoFrame | None] = field(default_factory=list)
    super_categories: dict[str, str] = field(default_factory=dict)  # of each category that has one
    left_out: Tally = field(default_factory=Tally)
    odd: Tally = field(default_factory=Tally)  # what was kept, but had to be repaired

    def describe_left_out(self) -> str:
        """Return the end of an error message: a line for each reason for which records were left out."""
        if not self.left_out.counts:
            return ""
        lines = [" These were left out:"]
        for reason, count in self.left_out.counts.most_common():
            advice = ADVICE.get(reason, "")
            lines.append(f"{count:,} {reason}, first at {self.left_out.first[reason]}. {advice}".rstrip())
        return "\n".join(lines)


def read_scenes(export: Export) -> ExportedScenes:
    """Return the scenes of those pictures that hold 3 to 20 usable objects."""
    reader = _ExportReader(export)
    for split, path in export.files.items():
        reader.read_file(split, path)
    exported = reader.exported

    if not exported.scenes:
        raise GuessWhatError(f"{export.name}: no picture is left to play with.{exported.describe_left_out()}")
    if boxes_are_corners(exported.scenes):
        raise GuessWhatError(
            f"{export.name}: the boxes seem to be two corners, x1, y1, x2, y2. "
            "COCO's are x, y, width, height; convert them"
        )
    picture_ids = {scene.picture.id for scene in exported.scenes}
    if len(picture_ids) < len(exported.scenes):  # each split's file has numbered its pictures from the start
        exported.scenes = [
            Scene(picture._replace(id=number), objects)
            for number, (picture, objects) in enumerate(exported.scenes, start=1)
        ]
    return exported


class _ImageRecord(NamedTuple):
    name: str
    width: int  # 0 where the record has none
    height: int
    frame: VideoFrame | None


class _ExportReader:
    """Reads an export's annotation files, one after another, into `exported`."""

    def __init__(self, export: Export) -> None:
        self.exported = ExportedScenes(export)
        self._folder = export.folder
        self._all_pictures = PictureFolder(export.folder)  # this is how later stages will look pictures up
        self._name_of_file: dict[str, str] = {}  # for each picture's file, the record's name that leads to it

    def read_file(self, split: str, path: Path) -> None:
        """Add the scenes of one annotation file, in the order of their pictures' ids."""
        annotations = AnnotationFile(path, name=path.relative_to(self._folder).as_posix())
        pictures = PictureFolder(self._folder, within=top_folder(path), subset=subset_of(path))
        images, places = self._read_images(annotations, pictures)
        objects = self._read_objects(annotations, image_ids=images)
        files = {image_id: self._find_file(image.name, pictures, path) for image_id, image in images.items()}

        for picture_id, image_id in sorted(zip(_whole_numbers(list(images)), images, strict=True)):
            image = images[image_id]
            place = places[image_id]
            if not MIN_OBJECTS <= len(objects[image_id]) <= MAX_OBJECTS:
                reason = f"pictures with under {MIN_OBJECTS} or over {MAX_OBJECTS} objects"
                self.exported.left_out.add(reason, place)
                continue
            name = self._unambiguous_name(image.name, files[image_id], annotations)
            picture = self._with_size(Picture(picture_id, name, image.width, image.height), place)
            if picture is not None:
                self.exported.scenes.append(Scene(picture, objects[image_id]))
                self.exported.splits.append(split)
                self.exported.files.append(files[image_id])
                self.exported.frames.append(image.frame)

    def _read_images(
        self, annotations: AnnotationFile, pictures: PictureFolder
    ) -> tuple[dict[RecordId, _ImageRecord], dict[RecordId, str]]:
        """Return the usable records of the list `images`, and their places, both by id."""
        records = []
        for place, image in annotations.records("images"):
            name = _picture_name(image, pictures)
            width = round(as_number(image.get("width")) or 0)
            height = round(as_number(image.get("height")) or 0)
            record = _ImageRecord(name, width, height, _video_frame(image, annotations)) if name else None
            records.append((place, as_id(image.get("id")), record))
        return self._by_id("pictures", records)

    def _read_categories(self, annotations: AnnotationFile) -> dict[RecordId, str]:
        """Return the categories' names by id, and note their super-categories."""
        records = []
        for place, category in annotations.records("categories"):
            name = as_name(category.get("name"))
            super_category = (as_name(category.get("supercategory")) or "").strip()
            if name and super_category.lower() not in _NO_SUPER_CATEGORY:
                self.exported.super_categories[name] = super_category
            records.append((place, as_id(category.get("id")), name))
        names, _ = self._by_id("categories", records)
        return names

    def _read_objects(
        self, annotations: AnnotationFile, image_ids: Iterable[RecordId]
    ) -> dict[RecordId, list[Object]]:
        """Return the usable objects of each of these pictures."""
        category_names = self._read_categories(annotations)
        category_numbers = dict(zip(category_names, _whole_numbers(list(category_names)), strict=True))
        # Each object with its annotation's id. The objects get their own ids once a picture's are all known.
        by_image: dict[RecordId, list[tuple[RecordId | None, Object]]] = {
            image_id: [] for image_id in image_ids
        }
        for place, annotation in annotations.records("annotations"):
            image_id = as_id(annotation.get("image_id"))
            category_id = as_id(annotation.get("category_id"))
            try:
                if image_id is None or image_id not in by_image:
                    raise UnusableBox("boxes whose picture is not listed")
                if category_id is None or category_id not in category_names:
                    raise UnusableBox("boxes whose category is not listed")
                box, repairs = read_box(annotation)
            except UnusableBox as reason:
                self.exported.left_out.add(str(reason), place)
                continue
            for repair in repairs:
                self.exported.odd.add(repair, place)
            obj = Object(0, category_names[category_id], category_numbers[category_id], box)
            by_image[image_id].append((as_id(annotation.get("id")), obj))
        return {image_id: _with_ids(objects) for image_id, objects in by_image.items()}

    def _by_id(
        self, kind: str, records: Iterable[tuple[str, RecordId | None, Value | None]]
    ) -> tuple[dict[RecordId, Value], dict[RecordId, str]]:
        """Return the values and the places of records, both by id. Each record is (place, id, value).

        Records that share an id and differ are all left out, since nothing tells which of them a box means.
        """
        values: dict[RecordId, Value] = {}
        places: dict[RecordId, str] = {}
        shared_ids = set()
        for place, record_id, value in records:
            if record_id is None or value is None:
                self.exported.left_out.add(f"{kind} with no id or no name", place)
            elif record_id not in values:
                values[record_id] = value
                places[record_id] = place
            elif values[record_id] != value:
                shared_ids.add(record_id)
                self.exported.left_out.add(f"{kind} that share an id", place)
        for record_id in shared_ids:  # the first record with that id goes too
            del values[record_id]
            self.exported.left_out.add(f"{kind} that share an id", places.pop(record_id))
        return values, places

    def _find_file(self, name: str, pictures: PictureFolder, annotation_path: Path) -> str | None:
        """Return the path of a picture's file, if there is one. Two different names must not lead to it."""
        name_with_slashes = Path(name.replace("\\", "/")).as_posix()
        file = pictures.locate(name)
        if file:
            first_name = self._name_of_file.setdefault(file, name_with_slashes)
            if first_name != name_with_slashes:
                raise GuessWhatError(
                    f"{annotation_path}: two records lead to one file: "
                    f"{first_name} and {name_with_slashes} would both be {file}. "
                    "Put each picture where its `file_name` says, with the folders that tell them apart"
                )
        return file

    def _unambiguous_name(self, name: str, file: str | None, annotations: AnnotationFile) -> str:
        """Return a name by which a search of the whole export finds this picture's `file` and no other."""
        if file and self._all_pictures.locate(name) != file:
            return file
        if not file and name in self._all_pictures:
            # This picture is missing, and another split's picture of that name must not stand in for it.
            return f"{name} (of {annotations.name.replace('/', ' ')})"
        return name

    def _with_size(self, picture: Picture, place: str) -> Picture | None:
        """Return the picture, with its file's size if its record has none, or None if that fails too."""
        if picture.width > 0 and picture.height > 0:
            return picture
        size = self._all_pictures.size_of(picture.file_name)
        if not size:
            self.exported.left_out.add("pictures with no size, and no readable file to take it from", place)
            return None
        self.exported.odd.add("pictures whose size was taken from their file", place)
        return picture._replace(width=size[0], height=size[1])


def _picture_name(image: Record, pictures: PictureFolder) -> str | None:
    """Return the name in a picture's record.

    If the name has no folder, another key may give one. That folder is added if it leads to another file.
    """
    names = _texts_under(_NAME_KEYS, image)
    if not names:
        return None
    name = names[0]
    if "/" in name or "\\" in name:
        return name
    for location in _texts_under(_FOLDER_KEYS, image):
        ends_with_name = unquote(location).replace("\\", "/").rpartition("/")[2] == name
        longer_name = location if ends_with_name else f"{location}/{name}"
        file = pictures.locate(longer_name)
        if file is not None and file != pictures.locate(name):
            return longer_name
    return name


def _texts_under(keys: Iterable[str], record: Record) -> list[str]:
    texts = [as_text(record.get(key)) for key in keys]
    return [text for text in texts if text]


def _video_frame(image: Record, annotations: AnnotationFile) -> VideoFrame | None:
    """Read the keys that COCO-VID, TAO and other formats for tracking add to a picture's record."""
    video_id = as_id(image.get("video_id"))
    if video_id is None or video_id == -1:
        return None
    number = as_number(image.get("frame_id", image.get("frame_index")))
    return VideoFrame(f"{annotations.name}: {video_id}", number)  # each file numbers its videos anew


def _with_ids(objects: list[tuple[RecordId | None, Object]]) -> list[Object]:
    """Give one picture's objects their ids, and sort them by id."""
    ids = _whole_numbers([annotation_id for annotation_id, _ in objects])
    return sorted(obj._replace(id=object_id) for object_id, (_, obj) in zip(ids, objects, strict=True))


def _whole_numbers(ids: Sequence[RecordId | None]) -> list[int]:
    """Return the ids if they are all different whole numbers, and otherwise 1, 2, 3 and so on."""
    numbers = [record_id for record_id in ids if isinstance(record_id, int)]
    return numbers if len(set(numbers)) == len(ids) else list(range(1, len(ids) + 1))
