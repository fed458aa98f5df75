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

# The keys of a record in `images` that may hold the picture's name. The first one with a value is used.
_NAME_KEYS = ("file_name", "coco_url", "url", "path", "flickr_url")
# The keys that may tell the picture's folder, if its name has none.
_FOLDER_KEYS = ("path", "folder", "coco_url", "url")
_NO_SUPER_CATEGORY = ("", "none", "null", "nan")  # what tools write for a category that has none

Value = TypeVar("Value")


class VideoFrame(NamedTuple):
    """A picture's position in a video, where its record gives one."""

    video: str  # identifies the video within the whole export
    number: float | None  # the frame's number, or None if the record names only the video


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
    # The split whose annotation file lists the scene, or `UNSPLIT` if the export has a single file.
    splits: list[str] = field(default_factory=list)
    # The path of the scene's picture within the export's folder, or None if the picture was not found.
    files: list[str | None] = field(default_factory=list)
    frames: list[VideoFrame | None] = field(default_factory=list)
    super_categories: dict[str, str] = field(default_factory=dict)  # such as "cat" -> "animal"
    left_out: Tally = field(default_factory=Tally)  # the records that could not be used
    odd: Tally = field(default_factory=Tally)  # the records that were kept, but had to be repaired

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
    # Ids can repeat when each split's file numbers its own pictures. Then all pictures are numbered anew.
    if len(picture_ids) < len(exported.scenes):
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
        # Searches the whole export for a picture, as later stages will.
        self._all_pictures = PictureFolder(export.folder)
        # For each picture's file, the name in the first record that led to that file.
        self._name_of_file: dict[str, str] = {}

    def read_file(self, split: str, path: Path) -> None:
        """Add the scenes of one annotation file, in the order of their pictures' ids."""
        annotations = AnnotationFile(path, name=path.relative_to(self._folder).as_posix())
        # Splits may use the same names for different pictures, so search only where this file's pictures lie.
        pictures = PictureFolder(self._folder, within=top_folder(path), subset=subset_of(path))
        images, places = self._read_images(annotations, pictures)
        objects = self._read_objects(annotations, image_ids=images)
        files = {image_id: self._find_file(image.name, pictures, path) for image_id, image in images.items()}

        # An `image_id` is the id in the file, and may be text. A `picture_id` is the integer that we store.
        picture_ids = _integer_ids(list(images))
        for picture_id, image_id in sorted(zip(picture_ids, images, strict=True)):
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
        category_numbers = dict(zip(category_names, _integer_ids(list(category_names)), strict=True))
        # For each picture, pairs of an annotation's id and its object. An object has the placeholder id 0
        # until `_with_ids` has seen whether the ids of all that picture's annotations are usable.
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

        `kind` is what messages call the records, such as "pictures". Records that share an id and differ are
        all left out, since nothing tells which of them an annotation with that id refers to.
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
        """Return the path of a picture's file, or None if it is missing.

        The search also tries parts of a name, so `a/1.jpg` and `b/1.jpg` could both find `1.jpg`. That is an
        error, because one of the two records would get the wrong picture.
        """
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
        """Return the name to store for a picture, such that a search of the whole export finds its `file`.

        Later stages search the whole export, where the record's `name` may find another split's picture.
        """
        if file and self._all_pictures.locate(name) != file:
            return file
        if not file and name in self._all_pictures:
            # This picture is missing, but another split has one of that name. Return a name that finds none.
            return f"{name} (of {annotations.name.replace('/', ' ')})"
        return name

    def _with_size(self, picture: Picture, place: str) -> Picture | None:
        """Return the picture with its record's size, or else its file's. Return None if neither has one."""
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

    If the name has no folder, another key of the record may give one. That folder is put before the name only
    if the longer name finds a file that the bare name does not.
    """
    names = _texts_under(_NAME_KEYS, image)
    if not names:
        return None
    name = names[0]
    if "/" in name or "\\" in name:
        return name
    for location in _texts_under(_FOLDER_KEYS, image):
        # The location is a path or a URL, either of the picture itself or of its folder.
        last_part = unquote(location).replace("\\", "/").rpartition("/")[2]
        longer_name = location if last_part == name else f"{location}/{name}"
        file = pictures.locate(longer_name)
        if file is not None and file != pictures.locate(name):
            return longer_name
    return name


def _texts_under(keys: Iterable[str], record: Record) -> list[str]:
    texts = [as_text(record.get(key)) for key in keys]
    return [text for text in texts if text]


def _video_frame(image: Record, annotations: AnnotationFile) -> VideoFrame | None:
    """Return the picture's position in a video, or None if its record names no video.

    The keys are those that COCO-VID, TAO and other formats for object tracking add to COCO's.
    """
    video_id = as_id(image.get("video_id"))
    if video_id is None or video_id == -1:  # -1 marks a still picture
        return None
    number = as_number(image.get("frame_id", image.get("frame_index")))
    # Two files may use one id for different videos, so the file's name is part of the video's name.
    return VideoFrame(f"{annotations.name}: {video_id}", number)


def _with_ids(objects: list[tuple[RecordId | None, Object]]) -> list[Object]:
    """Turn one picture's pairs of (annotation's id, object) into objects with integer ids, sorted by id."""
    ids = _integer_ids([annotation_id for annotation_id, _ in objects])
    return sorted(obj._replace(id=object_id) for object_id, (_, obj) in zip(ids, objects, strict=True))


def _integer_ids(ids: Sequence[RecordId | None]) -> list[int]:
    """Return the ids unchanged if they are distinct integers. Otherwise replace them all by 1, 2, 3, ..."""
    numbers = [record_id for record_id in ids if isinstance(record_id, int)]
    return numbers if len(set(numbers)) == len(ids) else list(range(1, len(ids) + 1))
