"""Find the file of each picture in a data folder, and read it in place. Zips are never extracted.

A picture's name in the annotations often is not its path. The name may be a web address or a path on someone
else's machine, and the file may lie in a subfolder or in a zip. `PictureFolder` therefore derives from
the name the relative paths that the file might have, its *spellings*, and tries each of them in each of the
usual subfolders and zips. A *member* is a file within a zip.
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

# A name such as 42.jpg or COCO_val2014_000000000042.jpg. The two groups are the id and the suffix.
_NUMBERED_NAME = re.compile(r"(?:COCO_[a-z]+\d{4}_)?(\d{1,18})(\.\w+)?")
_READ_ERRORS = (OSError, BadPicture, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_CHECKED_AT_ONCE = 1024  # how many pictures `check` hands to its threads between updates of the progress bar


class _ZipMember(NamedTuple):
    archive: Path
    name: str


class PictureFolder:
    """The pictures in a folder. Every method that takes a `name` takes it as the annotations give it."""

    def __init__(self, folder: Path, within: Path | None = None, subset: str = "") -> None:
        """Two options narrow the search, for data whose splits use the same names for different pictures.

        `within` is the part of the folder to look in. `subset` is a split's name, such as `val`. If a
        subfolder or a zip has that name, only it and `images/` are searched, instead of all the usual places.
        """
        self.folder = folder
        within = within or folder
        subfolders, zips = _places_to_search(within, subset)
        self._subfolders = [within / name for name in subfolders if (within / name).is_dir()]
        # The zips' members by spelling; see `_index_members`.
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
        """Read every picture, and return a count for each kind of harmless irregularity that was found.

        There is one such kind so far: a picture whose size is not the one in its annotation.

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
        """Return the picture's file, or None. The spelling that keeps the most of the name's path wins."""
        exact = self._follow_path(name)
        if exact:
            return exact
        for spelling in _spellings(name):
            # Plain files come before zips, so that a user can replace a damaged member by adding a file.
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
        # `_spellings` strips any host, root or `..`. A name that survives this unchanged is a plain relative
        # path, and only such a path is followed, because it cannot lead out of the folder.
        is_plain_path = "/" in name and name == next(_spellings(name), None)
        if not is_plain_path:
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

    For `/home/me/a/42.jpg` they are `home/me/a/42.jpg`, `me/a/42.jpg`, `a/42.jpg` and `42.jpg`. Then come the
    names that COCO would give to picture 42, such as `COCO_val2014_000000000042.jpg`.
    """
    path = PurePosixPath(_without_host(name).replace("\\", "/"))
    # Keep only the parts after the root and after the last `..`, so that no spelling leads out of the folder.
    parts: list[str] = []
    for part in path.parts:
        if part in ("..", path.anchor):
            parts = []
        else:
            parts.append(part)

    added_suffixes = [""]
    if path.suffix.lower() not in SUFFIXES:  # the name may lack its suffix
        added_suffixes += [*SUFFIXES, *(suffix.upper() for suffix in SUFFIXES)]

    for tail in _tails(parts):
        # File systems differ in their Unicode normalisation: an accented letter may be one code point (NFC)
        # or two (NFD). `fromkeys` drops repeats and keeps the order.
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
    # Brackets are escaped, because `urlsplit` would take them for an IPv6 address.
    address = urlsplit(name.replace("[", "%5B").replace("]", "%5D"))
    query = parse_qs(address.query)
    # The annotation tool Label Studio writes addresses such as /data/local-files/?d=photos/a.jpg.
    return query["d"][0] if "d" in query else unquote(address.path)


def _tails(parts: list[str]) -> Iterator[str]:
    """Yield `a/b/c`, `b/c` and `c` for the parts a, b and c."""
    for start in range(len(parts)):
        yield "/".join(parts[start:])


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises on a name that is too long


def _index_members(archive: Path, subset: str) -> dict[str, _ZipMember | None]:
    """Return an index in which the member `a/b/c.jpg` is found under `a/b/c.jpg`, `b/c.jpg` and `c.jpg`.

    Such a *tail* of a path is ambiguous if several members share it, and then maps to None. If the zip has a
    folder named `subset`, only the members in that folder are listed under their tails.
    """
    names = _open_archive(archive).namelist()
    names_in_subset = [name for name in names if subset in name.split("/")[:-1]]
    index: dict[str, _ZipMember | None] = {}
    for name in names_in_subset or names:
        for tail in _tails(name.split("/")):
            index[tail] = None if tail in index else _ZipMember(archive, name)
    # Two spellings always work, and overwrite any None: a member's path below `images/`, and its whole
    # path. Whole paths are entered last, so that they take precedence.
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
    # The last three arguments serve only as the cache's key: if any of them changes, the zip is opened again.
    return _cached_archive(path.resolve(), os.getpid(), status.st_mtime_ns, status.st_size)


@cache
def _cached_archive(path: Path, *_cache_key: int) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise GuessWhatError(f"{path}: not a whole zip file; fetch it again") from error
