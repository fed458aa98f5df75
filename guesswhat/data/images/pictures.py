"""Find pictures in a folder, unpacked or in zips, and read them in place. Nothing is ever unpacked."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO

from PIL import Image
from tqdm import tqdm

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.games.records import Picture
from guesswhat.data.images.decoding import BadPicture, decode, measure

_SETS = ("train2014", "val2014", "train2017", "val2017")
_SUBFOLDERS = ("images", "images/default", *_SETS, *(f"images/{name}" for name in _SETS), ".")
_ARCHIVES = ("images.zip", *(f"{name}.zip" for name in _SETS))
_FAULTS = (OSError, BadPicture, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_AT_ONCE = 1024


def _spellings(name: str) -> Iterator[str]:
    """Yield the names that a picture's file may have. None leads out of the folder."""
    path = PurePosixPath(name.replace("\\", "/"))
    if not path.is_absolute() and ".." not in path.parts:
        yield str(path)
    yield path.name
    if number := re.fullmatch(r"(?:COCO_[a-z]+\d{4}_)?(\d{1,18})(\.\w+)?", path.name):
        bare, suffix = int(number[1]), number[2] or ".jpg"
        yield f"{bare}{suffix}"
        yield from (f"{prefix}{bare:012}{suffix}" for prefix in ("", "COCO_train2014_", "COCO_val2014_"))


class PictureFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._subfolders = [folder / name for name in _SUBFOLDERS if (folder / name).is_dir()]
        self._members: dict[str, tuple[Path, str]] = {}
        for archive in (folder / name for name in _ARCHIVES if (folder / name).is_file()):
            for member in _open_archive(archive).namelist():
                self._members.setdefault(member.rpartition("/")[2], (archive, member))
                self._members[member] = self._members[member.partition("/")[2] or member] = archive, member

    def _find(self, name: str) -> Path | tuple[Path, str] | None:
        for spelling in _spellings(name):
            # A loose file comes first, so that one can stand in for a damaged member of a zip.
            for path in (folder / spelling for folder in self._subfolders):
                if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
                    return path
            if spelling in self._members:
                return self._members[spelling]
        return None

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    def _stream(self, name: str) -> IO[bytes]:
        found = self._find(name)
        if found is None:
            raise BadPicture("missing")
        return found.open("rb") if isinstance(found, Path) else _open_archive(found[0]).open(found[1])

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
                f"{self.folder}: {len(faults)} pictures are missing or damaged. Put good ones in images/, "
                "train2014/ or val2014/ (or zips of those names), or set `features.backbone: none`.\n"
                + "\n".join(faults)
            )
        return {"pictures whose size differs from the record": found.count(True)} if any(found) else {}

    def open(self, picture: Picture) -> Image.Image:
        try:
            with self._stream(picture.file_name) as stream:
                return decode(stream, picture.size)
        except _FAULTS as error:
            raise GuessWhatError(
                f"{self.folder}: picture {picture.file_name} cannot be read ({error})"
            ) from error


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
