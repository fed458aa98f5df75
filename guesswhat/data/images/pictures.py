"""Find the file of each picture in a data folder, and read it in place. Zips are never unpacked.

A picture's name in the annotations often is not its path. The name may be a web address or a path on someone
else's machine, and the file may lie in a subfolder or in a zip. `PictureFolder` therefore tries each
*spelling* of the name in each of the usual subfolders and zips.
"""

import hashlib
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple
from unicodedata import normalize
from urllib.parse import parse_qs, unquote, urlsplit

from PIL import Image

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.images.decoding import SUFFIXES, BadPicture, Size, decode, measure
from guesswhat.data.records import Picture
from guesswhat.progress import progress_bar

# Where COCO and the common annotation tools put their pictures. Earlier places are searched first.
_COCO_SETS = ("train2014", "val2014", "train2017", "val2017")
_USUAL_SUBFOLDERS = (
    "images",
    "images/default",
    *_COCO_SETS,
    *(f"images/{name}" for name in _COCO_SETS),
    ".",
    "data",
    "JPEGImages",
)
_USUAL_ZIPS = ("images", *_COCO_SETS)

_NUMBERED_NAME = re.compile(
    r"(?:COCO_[a-z]+\d{4}_)?(\d{1,18})(\.\w+)?"
)  # the groups are the id and the suffix
_READ_ERRORS = (OSError, BadPicture, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_CHECKED_AT_ONCE = 1024  # pictures that are queued for the threads


class _ZipMember(NamedTuple):
    archive: Path
    name: str


class PictureFolder:
    """The pictures in a folder. Every method that takes a `name` takes it as the annotations give it."""

    def __init__(self, folder: Path, within: Path | None = None, subset: str = "") -> None:
        """Two options narrow the search, for data whose splits use the same names for different pictures.

        `within` is the part of the folder to look in. `subset` is a name such as `val`: if a subfolder or a
        zip has that name, the usual places of other subsets are not searched.
        """
        self.folder = folder
        within = within or folder
        subfolders, zips = _places_to_search(within, subset)
        self._subfolders = [within / name for name in subfolders if (within / name).is_dir()]
        self._members: dict[str, _ZipMember | None] = {}
        for name in zips:
            archive = within / f"{name}.zip"
            if archive.is_file():
                self._members = _index_members(archive, subset) | self._members  # an earlier zip wins

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    def open(self, picture: Picture, reduce: bool = True) -> Image.Image:
        """Return the upright RGB image. A very large one is scaled down, unless `reduce` is false."""
        try:
            with self._stream(picture.file_name) as stream:
                return decode(stream, picture.size, reduce).image
        except _READ_ERRORS as error:
            raise GuessWhatError(
                f"{self.folder}: picture {picture.file_name} cannot be read ({error})"
            ) from error

    def locate(self, name: str) -> str | None:
        """Return the path from the folder to a picture's file, such as `val/a.jpg` or `val.zip/a.jpg`."""
        file = self._find(name)
        if file is None:
            return None
        path = file if isinstance(file, Path) else file.archive / file.name
        return path.relative_to(self.folder).as_posix()

    def bytes_of(self, name: str) -> int:
        """Return the size of a picture's file, which must exist."""
        file = self._find(name)
        assert file
        if isinstance(file, Path):
            return file.stat().st_size
        return _open_archive(file.archive).getinfo(file.name).file_size

    def sha256(self, name: str) -> str | None:
        """Return the hash of a picture's file, or None if it cannot be read. `check` reports such files."""
        with suppress(*_READ_ERRORS), self._stream(name) as stream:
            return hashlib.sha256(stream.read()).hexdigest()
        return None

    def size_of(self, name: str) -> Size | None:
        """Return a picture's width and height, or None if it cannot be read."""
        with suppress(*_READ_ERRORS), self._stream(name) as stream:
            return measure(stream)
        return None

    def check(self, pictures: Iterable[Picture]) -> dict[str, int]:
        """Read every picture, and return how many are usable but unusual, by reason.

        If any are missing or damaged, the error lists them all, so that the user can replace them in one go.
        """
        pictures = sorted(set(pictures))
        errors = []
        of_other_size = 0
        for picture, size in zip(pictures, self._measure_all(pictures), strict=True):
            if isinstance(size, str):
                errors.append(f"{picture.file_name}: {size}")
            elif size != picture.size:
                of_other_size += 1
        if errors:
            raise GuessWhatError(
                f"{self.folder}: {len(errors)} pictures are missing or damaged. Put good ones beside the "
                "others, or in images/, train2014/ or val2014/ (or zips of those names), "
                "or set `features.backbone: none`.\n" + "\n".join(errors)
            )
        return {"pictures whose size differs from the record": of_other_size} if of_other_size else {}

    def _measure_all(self, pictures: list[Picture]) -> list[Size | str]:
        """Return each picture's size, or the reason why it cannot be read. All cores are used."""

        def size_or_error(picture: Picture) -> Size | str:
            try:
                with self._stream(picture.file_name) as stream:
                    return measure(stream, picture.size)
            except _READ_ERRORS as error:
                return str(error)

        results: list[Size | str] = []
        with ThreadPoolExecutor(os.cpu_count()) as pool, progress_bar("pictures", pictures) as bar:
            for start in range(0, len(pictures), _CHECKED_AT_ONCE):
                chunk = pictures[start : start + _CHECKED_AT_ONCE]
                results += pool.map(size_or_error, chunk)
                bar.update(len(chunk))
        return results

    def _stream(self, name: str) -> IO[bytes]:
        """Open a picture's file for reading."""
        file = self._find(name)
        if file is None:
            raise BadPicture("missing")
        if isinstance(file, Path):
            return file.open("rb")
        return _open_archive(file.archive).open(file.name)

    def _find(self, name: str) -> Path | _ZipMember | None:
        """Return the file that matches the most of a picture's name."""
        exact = self._follow_path(name)
        if exact:
            return exact
        for spelling in _spellings(name):
            # A loose file comes first, so that it can stand in for a damaged member of a zip.
            for subfolder in self._subfolders:
                path = subfolder / spelling
                if _is_file(path):
                    return path
            member = self._members.get(spelling)
            if member:
                return member
        return None

    def _follow_path(self, name: str) -> Path | _ZipMember | None:
        """Return the file if the name is its whole path from the folder, as `locate` writes it."""
        # A name that is its own first spelling is a plain relative path, which cannot leave the folder.
        if "/" not in name or name != next(_spellings(name), None):
            return None
        if ".zip/" in name:
            stem, member = name.split(".zip/", maxsplit=1)
            archive = self.folder / f"{stem}.zip"
            if _is_file(archive):
                return _ZipMember(archive, member) if member in _open_archive(archive).NameToInfo else None
        path = self.folder / name
        return path if _is_file(path) else None


def _places_to_search(folder: Path, subset: str) -> tuple[Iterable[str], Iterable[str]]:
    """Return the names of the subfolders and of the zips in which a subset's pictures may lie."""
    if subset:
        subset_folders = [name for name in (f"images/{subset}", subset) if (folder / name).is_dir()]
        if subset_folders or (folder / f"{subset}.zip").is_file():
            return [*subset_folders, "images"], [subset]
    return _USUAL_SUBFOLDERS, _USUAL_ZIPS


def _spellings(name: str) -> Iterator[str]:
    """Yield the relative paths that a picture's file may have, the longest first. None leaves the folder.

    For `/home/me/a/42.jpg` they are `home/me/a/42.jpg`, and so on to `42.jpg`, and then COCO's names for 42.
    """
    path = PurePosixPath(_without_host(name).replace("\\", "/"))
    parts: list[str] = []  # those after the root and after the last `..`
    for part in path.parts:
        parts = [] if part in ("..", path.anchor) else [*parts, part]

    added_suffixes = [""]
    if path.suffix.lower() not in SUFFIXES:  # the name may lack its suffix
        added_suffixes += [*SUFFIXES, *(suffix.upper() for suffix in SUFFIXES)]

    for tail in _tails(parts):
        # File systems differ in how they encode accents. `fromkeys` drops repeats and keeps the order.
        encodings = dict.fromkeys([tail, normalize("NFC", tail), normalize("NFD", tail)])
        for suffix in added_suffixes:
            for encoded in encodings:
                yield encoded + suffix

    numbered = _NUMBERED_NAME.fullmatch(path.name)
    if numbered:
        number = int(numbered[1])
        suffix = numbered[2] or ".jpg"
        yield f"{number}{suffix}"
        for prefix in ("", "COCO_train2014_", "COCO_val2014_"):
            yield f"{prefix}{number:012}{suffix}"


def _without_host(name: str) -> str:
    """Return the path within a web address, and any other name as it is. Nothing is fetched from there."""
    if "://" not in name and "/?d=" not in name:
        return name
    address = urlsplit(name.replace("[", "%5B").replace("]", "%5D"))  # brackets would be taken for IPv6
    query = parse_qs(address.query)
    return query["d"][0] if "d" in query else unquote(address.path)  # Label Studio puts the path under `d`


def _tails(parts: list[str]) -> Iterator[str]:
    """Yield `a/b/c`, `b/c` and `c` for the parts a, b and c."""
    for start in range(len(parts)):
        yield "/".join(parts[start:])


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises on a name that is too long


def _index_members(archive: Path, subset: str) -> dict[str, _ZipMember | None]:
    """Return a zip's members by each tail of their paths. A tail that several members share gives None."""
    names = _open_archive(archive).namelist()
    names_in_subset = [name for name in names if subset in name.split("/")[:-1]]
    index: dict[str, _ZipMember | None] = {}
    for name in names_in_subset or names:
        for tail in _tails(name.split("/")):
            index[tail] = None if tail in index else _ZipMember(archive, name)
    # A member's path below `images/`, and above all its whole path, lead to it even if others end alike.
    for name in names:
        if name.startswith("images/"):
            index[name.removeprefix("images/")] = _ZipMember(archive, name)
    for name in names:
        index[name] = _ZipMember(archive, name)
    return index


def _open_archive(path: Path) -> zipfile.ZipFile:
    """Return the open zip. It is opened anew only if it has changed, or in another process.

    Forked workers that shared one handle would move each other's read position.
    """
    status = path.stat()
    return _cached_archive(path.resolve(), os.getpid(), status.st_mtime_ns, status.st_size)


@cache
def _cached_archive(path: Path, *_cache_key: int) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise GuessWhatError(f"{path}: not a whole zip file; fetch it again") from error
