"""The user's own photos, named on the command line or uploaded to the web page, for playing games on.

A detector finds a photo's objects, and the user may correct them. A photo stays in memory, and is written to
the disk only when a game on it is saved.
"""

import hashlib
import io
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from PIL import Image

from guesswhat.agent.agent import Agent
from guesswhat.agent.inputs import read_objects
from guesswhat.agent.sight import choose_objects
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.detections import Detection
from guesswhat.data.images.decoding import SUFFIXES, BadPicture, decode
from guesswhat.data.records import Box, Game, Object, Picture
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.text import Candidate, candidates
from guesswhat.storage.formats import replacing

MAX_PHOTO_BYTES = 30_000_000
TOO_LARGE = (
    f"The file is too large: a photo may have {MAX_PHOTO_BYTES // 10**6} MB at most. Use a smaller copy."
)
# The limit for formats other than JPEG. A JPEG can be decoded directly at a reduced size, but any other
# format must first be decoded in full, which takes up to 16 bytes of memory for each pixel.
_MAX_PIXELS = 70_000_000
_PREVIEW_SIZE = (1600, 1600)
_DROPPED_KEPT = 50  # how many of a photo's dropped objects can be restored
# The `category_id` of an object whose category has no known id in the dataset. Some datasets use the id 0.
NO_CATEGORY_ID = -1

# All decoding and detection runs in this one thread, so that simultaneous uploads need no more memory than a
# single upload. Taking turns under a lock would not achieve that: malloc keeps freed memory in a pool for
# each thread, so every request's thread would hold on to a photo's worth.
_PHOTO_THREAD = ThreadPoolExecutor(max_workers=1, thread_name_prefix="photos")


@dataclass(frozen=True, eq=False)
class Photo:
    """A photo with its objects. It is kept compressed, and decoded whenever its pixels are needed."""

    content: bytes  # the photo's file, or a scaled-down JPEG if the photo was very large
    picture: Picture  # its id, name and size
    detections: list[Detection]  # the detector's whole output, which the planner uses to choose questions
    objects: list[Object]  # the possible targets: the confident detections, or the user's corrections
    # The category and box of each object that the user has dropped and may restore, the latest one last.
    dropped: tuple[tuple[str, Box], ...] = ()

    @classmethod
    def with_detections(cls, name: str, content: bytes, agent: Agent) -> Self:
        """Return the photo in a file's bytes, with the objects that the agent's detector finds in it."""
        if len(content) > MAX_PHOTO_BYTES:
            raise GuessWhatError(f"{name}: {TOO_LARGE}")
        return _PHOTO_THREAD.submit(cls._decode_and_detect, name, content, agent).result()

    @classmethod
    def _decode_and_detect(cls, name: str, content: bytes, agent: Agent) -> Self:
        """Do the work of `with_detections`. A very large photo is replaced by a scaled-down copy."""
        try:
            image, original_size = decode(io.BytesIO(content), most_pixels=_MAX_PIXELS)
        except BadPicture as error:
            raise GuessWhatError(f"{name}: cannot be read as a picture ({error})") from error
        picture_id = int(hashlib.sha256(content).hexdigest()[:12], 16)  # the same file always has the same id
        picture = Picture(picture_id, name, image.width, image.height)
        if image.size != original_size:
            content = _as_jpeg(image, quality=95)
        detections = agent.sight.detect(image)
        objects = choose_objects(detections, image.size, agent.vocabulary)
        return cls(content, picture, detections, _numbered(objects))

    def with_objects(self, objects: Sequence[Candidate], vocabulary: Vocabulary) -> Self:
        """Return a copy with other objects. Each is a category, and x, y, width and height in pixels.

        An object that is left out moves to `dropped`. To restore it, list it among the `objects` again.
        """
        if not all(category.strip() for category, _ in objects):
            raise GuessWhatError(
                "The new box has no category. Type what the object is, and add the box again."
            )
        checked = read_objects(objects, self.picture.size, vocabulary, "xywh") if objects else []
        left_out = Counter([*self.dropped, *candidates(self.objects)]) - Counter(checked)
        dropped = tuple(left_out.elements())[-_DROPPED_KEPT:]
        return replace(self, objects=_numbered(checked), dropped=dropped)

    def open(self) -> Image.Image:
        """Return the photo's pixels."""
        return _PHOTO_THREAD.submit(_decode, self.content).result()

    def preview(self) -> bytes:
        """Return a screen-sized JPEG for the page."""
        # Both steps run in the photo thread, so only one photo's decoded pixels are in memory at a time.
        return _PHOTO_THREAD.submit(lambda: as_preview(_decode(self.content))).result()

    @property
    def problem(self) -> str:
        """The reason why no game can be played on this photo, or "" if a game can."""
        if len(self.objects) > 1:
            return ""
        return (
            f"A game needs at least two objects, and {self.picture.file_name} has {len(self.objects)}. "
            "Add a box, or use another photo."
        )

    def save_beside(self, games_file: Path) -> Game:
        """Write the photo next to the file of saved games, as a new, upright JPEG without EXIF data.

        If that file is played.jsonl, the photo goes into the folder played.photos. Return a record of a game
        on the written photo, whose id, target and dialogue are placeholders for the caller to fill in.
        """
        stem = games_file.name.partition(".")[0]
        file_name = f"{stem}.photos/{self.picture.id}.jpg"
        path = games_file.parent / file_name
        try:
            with replacing(path) as scratch:
                self.open().save(scratch, "JPEG", quality=95)
        except OSError as error:
            raise GuessWhatError(f"{path}: the game was not saved ({error.strerror})") from error
        return Game(
            id=0,
            status="incomplete",
            picture=self.picture._replace(file_name=file_name),
            objects=self.objects,
            target=0,
            questions=[],
            answers=[],
        )


def find_photos(path: Path) -> list[Path]:
    """Return the photos directly in a folder, or the path itself if it is not a folder."""
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.is_file() and not file.name.startswith(".")]
    photos = [file for file in files if file.suffix.lower() in SUFFIXES]
    if not photos:
        raise GuessWhatError(f"{path}: this folder holds no photo. Its subfolders are not searched.")
    return photos


def read_photo(file: Path) -> bytes:
    """Return a file's bytes. Stop one byte past the limit, which is enough for `Photo` to refuse it."""
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_PHOTO_BYTES + 1)
    except OSError as error:
        raise GuessWhatError(f"{file}: {error.strerror}") from error


def as_preview(image: Image.Image) -> bytes:
    """Shrink the image, in place, to the size of a screen, and return it as a JPEG."""
    image.thumbnail(_PREVIEW_SIZE)
    return _as_jpeg(image, quality=92)


def _as_jpeg(image: Image.Image, quality: int) -> bytes:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=quality)
    return content.getvalue()


def _decode(content: bytes) -> Image.Image:
    return decode(io.BytesIO(content)).image


def _numbered(objects: Sequence[Candidate]) -> list[Object]:
    """Return the objects as the records of a game, with ids from 1. Saving a game fills in `category_id`."""
    return [
        Object(number, category, NO_CATEGORY_ID, (x, y, width, height))
        for number, (category, (x, y, width, height)) in enumerate(objects, start=1)
    ]
