"""The user's own photos. One stays in memory, and is written only when a game on it is saved."""

import hashlib
import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from PIL import Image

from guesswhat.agent.agent import Agent
from guesswhat.agent.inputs import read_objects
from guesswhat.agent.sight import objects_among
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.detections import Detection
from guesswhat.data.images.decoding import SUFFIXES, BadPicture, decode
from guesswhat.data.records import Game, Object, Picture
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.text import Candidate
from guesswhat.storage.formats import replacing

LARGEST = 30_000_000  # bytes
TOO_LARGE = f"a photo may have {LARGEST // 10**6} MB; save a smaller copy"
# Only a JPEG can be decoded at a reduced size. Any other photo is held whole, in up to 16 bytes a pixel.
_MOST_PIXELS = 70_000_000

# All photos are decoded and detected in this one thread, so many uploads at once need the memory of one.
# A lock would not do: each thread's allocator keeps what that thread has freed.
_QUEUE = ThreadPoolExecutor(1, "photos")


def find_photos(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.is_file() and not file.name.startswith(".")]
    if not (photos := [file for file in files if file.suffix.lower() in SUFFIXES]):
        raise GuessWhatError(f"{path}: holds no photo; those in its subfolders do not count")
    return photos


def read_photo(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(LARGEST + 1)
    except OSError as error:
        raise GuessWhatError(f"{file}: {error.strerror}") from error


@dataclass(frozen=True, eq=False)
class Photo:
    content: bytes  # of its file, or of its reduced copy
    picture: Picture
    detections: list[Detection]
    objects: list[Object]

    @classmethod
    def detected(cls, name: str, content: bytes, agent: Agent) -> Self:
        if len(content) > LARGEST:
            raise GuessWhatError(f"{name}: {TOO_LARGE}")
        return _QUEUE.submit(cls._detect, name, content, agent).result()

    @classmethod
    def _detect(cls, name: str, content: bytes, agent: Agent) -> Self:
        """Of a very large photo only the reduced copy is kept, and that is shown and saved."""
        try:
            image, size = decode(io.BytesIO(content), most_pixels=_MOST_PIXELS)
        except BadPicture as error:
            raise GuessWhatError(f"{name}: cannot be read as a picture ({error})") from error
        picture = Picture(int(hashlib.sha256(content).hexdigest()[:12], 16), name, *image.size)
        if image.size != size:
            content = _as_jpeg(image, quality=95)
        detections, vocabulary = agent.sight.detect(image), agent.vocabulary
        objects = objects_among(detections, image.size, vocabulary)
        return cls(content, picture, detections, _numbered(objects, vocabulary))

    def with_objects(self, objects: Sequence[Candidate], vocabulary: Vocabulary) -> Self:
        if blank := [index for index, (category, _) in enumerate(objects) if not category.strip()]:
            raise GuessWhatError(f"object {blank[0] + 1} has no category; say what it is")
        read = read_objects(objects, self.picture.size, vocabulary, "xywh") if objects else []
        return replace(self, objects=_numbered(read, vocabulary))

    def open(self) -> Image.Image:
        return _QUEUE.submit(_decoded, self.content).result()

    def preview(self) -> bytes:
        """Return a JPEG for the page. Only that leaves the queue, so requests that wait hold no pixels."""
        return _QUEUE.submit(lambda: as_preview(_decoded(self.content))).result()

    @property
    def fault(self) -> str:
        """Why no game can be played on it, if none can."""
        if len(self.objects) > 1:
            return ""
        return (
            f"A game needs at least two objects, and {self.picture.file_name} has {len(self.objects)}. "
            "Add a box, or take another photo."
        )

    def keep(self, beside: Path) -> Game:
        """Write it, upright and without its EXIF data, beside this file of games. Return a game on it."""
        name = f"{beside.name.partition('.')[0]}.photos/{self.picture.id}.jpg"
        try:
            with replacing(beside.parent / name) as scratch:
                self.open().save(scratch, "JPEG", quality=95)
        except OSError as error:
            raise GuessWhatError(
                f"{beside.parent / name}: the game was not saved ({error.strerror})"
            ) from error
        return Game(0, "incomplete", self.picture._replace(file_name=name), self.objects, 0, [], [])


def as_preview(image: Image.Image) -> bytes:
    """Shrink the image to the size of a screen, and return it as a JPEG."""
    image.thumbnail((1600, 1600))
    return _as_jpeg(image, quality=92)


def _as_jpeg(image: Image.Image, quality: int) -> bytes:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=quality)
    return content.getvalue()


def _decoded(content: bytes) -> Image.Image:
    return decode(io.BytesIO(content)).image


def _numbered(objects: Sequence[Candidate], vocabulary: Vocabulary) -> list[Object]:
    return [
        Object(number, category, vocabulary.category(category), (x, y, width, height))
        for number, (category, (x, y, width, height)) in enumerate(objects, 1)
    ]
