"""Find pictures in a folder, unpacked or in zips, and read them in place. Nothing is ever unpacked."""

import hashlib
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO
from unicodedata import normalize
from urllib.parse import parse_qs, unquote, urlsplit

from PIL import Image
from tqdm import tqdm

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.images.decoding import SUFFIXES, BadPicture, Size, decode, measure
from guesswhat.data.records import Picture

_SETS = ("train2014", "val2014", "train2017", "val2017")
_SUBFOLDERS = (
    "images",
    "images/default",
    *_SETS,
    *(f"images/{name}" for name in _SETS),
    ".",
    "data",
    "JPEGImages",
)
_FAULTS = (OSError, BadPicture, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_AT_ONCE = 1024

_Place = Path | tuple[Path, str]  # a file, or a zip and its member


def _spellings(name: str) -> Iterator[str]:
    """Yield the names that a picture's file may have, the fullest first. None leads out of the folder."""
    if "://" in name or "/?d=" in name:  # an address. Label Studio's has the path as its query
        address = urlsplit(name.replace("[", "%5B").replace("]", "%5D"))
        name = parse_qs(address.query).get("d", [unquote(address.path)])[0]
    path = PurePosixPath(name.replace("\\", "/"))
    parts = list(takewhile(lambda part: part not in ("..", path.anchor), reversed(path.parts)))[::-1]
    suffixes = [""] if path.suffix.lower() in SUFFIXES else ["", *SUFFIXES, *map(str.upper, SUFFIXES)]
    for start in range(len(parts)):
        tail = "/".join(parts[start:])
        for suffix in suffixes:
            yield from dict.fromkeys(
                own + suffix for own in (tail, normalize("NFC", tail), normalize("NFD", tail))
            )
    if number := re.fullmatch(r"(?:COCO_[a-z]+\d{4}_)?(\d{1,18})(\.\w+)?", path.name):
        bare, suffix = int(number[1]), number[2] or ".jpg"
        yield f"{bare}{suffix}"
        yield from (f"{prefix}{bare:012}{suffix}" for prefix in ("", "COCO_train2014_", "COCO_val2014_"))


class PictureFolder:
    def __init__(self, folder: Path, within: Path | None = None, subset: str = "") -> None:
        """Look only `within` a part of the folder, and only at the `subset`'s pictures if it has its own."""
        self.folder, within = folder, within or folder
        own = [name for name in (f"images/{subset}", subset) if subset and (within / name).is_dir()]
        is_apart = own or (subset and (within / f"{subset}.zip").is_file())
        subfolders, zips = ([*own, "images"], [subset]) if is_apart else (_SUBFOLDERS, ["images", *_SETS])
        self._subfolders = [within / name for name in subfolders if (within / name).is_dir()]
        self._members: dict[str, tuple[Path, str] | None] = {}  # None where several members end alike
        for archive in (within / f"{name}.zip" for name in zips if (within / f"{name}.zip").is_file()):
            self._members = _members_of(archive, subset) | self._members

    def _find(self, name: str) -> _Place | None:
        if exact := self._exactly(name):
            return exact
        for spelling in _spellings(name):
            # A loose file comes first, so that one can stand in for a damaged member of a zip.
            for path in (folder / spelling for folder in self._subfolders):
                if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
                    return path
            if member := self._members.get(spelling):
                return member
        return None

    def _exactly(self, name: str) -> _Place | None:
        """Follow a name as `locate` writes it: `valid/a.jpg`, or `valid.zip/a.jpg`."""
        if "/" not in name or name != next(_spellings(name), None):
            return None
        archive, is_packed, member = name.partition(".zip/")
        if is_packed and os.path.isfile(path := self.folder / f"{archive}.zip"):  # noqa: PTH113
            return (path, member) if member in _open_archive(path).NameToInfo else None
        return self.folder / name if os.path.isfile(self.folder / name) else None  # noqa: PTH113

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    def locate(self, name: str) -> str | None:
        """Return the whole way from the folder to the picture's file."""
        if (found := self._find(name)) is None:
            return None
        return (found if isinstance(found, Path) else Path(*found)).relative_to(self.folder).as_posix()

    def _stream(self, name: str) -> IO[bytes]:
        found = self._find(name)
        if found is None:
            raise BadPicture("missing")
        return found.open("rb") if isinstance(found, Path) else _open_archive(found[0]).open(found[1])

    def bytes_of(self, name: str) -> int:
        found = self._find(name)
        assert found
        return (
            found.stat().st_size
            if isinstance(found, Path)
            else _open_archive(found[0]).getinfo(found[1]).file_size
        )

    def sha256(self, name: str) -> str | None:
        with suppress(*_FAULTS), self._stream(name) as stream:  # `check` words the faults
            return hashlib.sha256(stream.read()).hexdigest()
        return None

    def size_of(self, name: str) -> Size | None:
        with suppress(*_FAULTS), self._stream(name) as stream:
            return measure(stream)
        return None

    def check(self, pictures: Iterable[Picture]) -> dict[str, int]:
        """Read every picture, and refuse with a list of all the missing and damaged. Count the odd ones."""

        def examine(picture: Picture) -> str | bool:
            try:
                with self._stream(picture.file_name) as stream:
                    return measure(stream, picture.size) != picture.size
            except _FAULTS as error:
                return f"{picture.file_name}: {error}"

        listed, found = sorted(set(pictures)), list[str | bool]()
        with (
            ThreadPoolExecutor(os.cpu_count()) as pool,
            tqdm(desc="pictures", total=len(listed), disable=None) as bar,
        ):
            for start in range(0, len(listed), _AT_ONCE):
                found += pool.map(examine, listed[start : start + _AT_ONCE])
                bar.update(len(found) - start)
        if faults := [fault for fault in found if isinstance(fault, str)]:
            raise GuessWhatError(
                f"{self.folder}: {len(faults)} pictures are missing or damaged. Put good ones beside the "
                "others, or in images/, train2014/ or val2014/ (or zips of those names), "
                "or set `features.backbone: none`.\n" + "\n".join(faults)
            )
        return {"pictures whose size differs from the record": found.count(True)} if any(found) else {}

    def open(self, picture: Picture, reduce: bool = True) -> Image.Image:
        """Return the upright RGB image. A very large one is reduced, unless `reduce` is false."""
        try:
            with self._stream(picture.file_name) as stream:
                return decode(stream, picture.size, reduce).image
        except _FAULTS as error:
            raise GuessWhatError(
                f"{self.folder}: picture {picture.file_name} cannot be read ({error})"
            ) from error


def _members_of(archive: Path, subset: str) -> dict[str, tuple[Path, str] | None]:
    """Index the members by each ending of their path, where that ending tells one from all others."""
    names, found = _open_archive(archive).namelist(), dict[str, tuple[Path, str] | None]()
    for member in [name for name in names if subset in name.split("/")[:-1]] or names:
        parts = member.split("/")
        for tail in ("/".join(parts[start:]) for start in range(len(parts))):
            found[tail] = None if tail in found else (archive, member)
    below_top = {name.partition("/")[2]: (archive, name) for name in names if name.startswith("images/")}
    return found | below_top | {name: (archive, name) for name in names}


def _open_archive(path: Path) -> zipfile.ZipFile:
    status = path.stat()
    # Keyed by process too: forked workers that shared one handle would move each other's read position.
    return _cached_archive(path.resolve(), os.getpid(), status.st_mtime_ns, status.st_size)


@cache
def _cached_archive(path: Path, *_key: int) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise GuessWhatError(f"{path}: not a whole zip file; fetch it again") from error
