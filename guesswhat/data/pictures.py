"""Find pictures in a folder, unpacked or in zips, and read them in place."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePosixPath

from PIL import Image

from guesswhat.errors import GuessWhatError

_SUBFOLDERS = ("images", "train2014", "val2014", "images/train2014", "images/val2014", ".")
_ARCHIVES = ("images.zip", "train2014.zip", "val2014.zip")


class PictureFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._archives = [folder / name for name in _ARCHIVES if (folder / name).is_file()]
        self._members = {
            PurePosixPath(member).name: (archive, member)
            for archive in self._archives
            for member in _open_archive(archive).namelist()
        }

    def _file(self, name: str) -> Path | None:
        return next((path for sub in _SUBFOLDERS if (path := self.folder / sub / name).is_file()), None)

    def __contains__(self, name: str) -> bool:
        return name in self._members or self._file(name) is not None

    def require(self, names: Iterable[str]) -> None:
        """Refuse, before the long work starts, if any picture is missing."""
        if missing := sorted(name for name in set(names) if name not in self):
            listed = ", ".join(missing[:10]) + (", ..." if len(missing) > 10 else "")
            raise GuessWhatError(
                f"{self.folder}: {len(missing)} pictures are missing: {listed}. Put them in train2014/, "
                "val2014/ or images/ (or zips of those names), or play blind with `features.backbone: none`"
            )

    def open(self, name: str) -> Image.Image:
        try:
            if name in self._members:
                archive, member = self._members[name]
                return decode(_open_archive(archive).read(member))
            return decode((self._file(name) or self.folder / name).read_bytes())
        except (OSError, zipfile.BadZipFile, zlib.error, Image.DecompressionBombError) as error:
            raise GuessWhatError(f"{self.folder}: picture {name} cannot be read ({error})") from error


def decode(content: bytes) -> Image.Image:
    with Image.open(io.BytesIO(content)) as image:
        return image.convert("RGB")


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
