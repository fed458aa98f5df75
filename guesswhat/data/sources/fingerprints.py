"""Hash the user's own data, so that the pipeline reruns when that data changes.

DVC does not track `data.path`, so these hashes, the *fingerprints*, go into the keys that decide which jobs
run again. The data can be tens of gigabytes. Each file's hash is therefore remembered, and the file is read
again only when its size or one of its timestamps has changed.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.images.decoding import SUFFIXES
from guesswhat.data.sources.coco_export import Export
from guesswhat.data.sources.source import GAME_FILE_NAMES
from guesswhat.progress import progress_bar
from guesswhat.storage.formats import read_json, sha256, write_json
from guesswhat.storage.locks import file_lock

_PICTURE_SUFFIXES = (*SUFFIXES, ".zip")
_SAVE_EVERY = 1 << 30  # bytes hashed, so that an interruption loses little


class Fingerprints:
    """Hashes files. Use it in a `with` block, at whose end it saves the new hashes in `cache_file`."""

    def __init__(self, cache_file: Path) -> None:
        self._cache_file = cache_file
        self._unsaved_bytes = 0
        self._cached: dict[str, list[Any]] = {}  # by absolute path: [hash, size, mtime, ctime]
        with suppress(GuessWhatError):  # if the cache is missing or damaged, the files are just read again
            self._cached = read_json(cache_file, "hashes")["files"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._save()

    def of_file(self, path: Path) -> str:
        """Return the SHA-256 of a file's content."""
        key = str(path.absolute())
        status = path.stat()
        size_and_times = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if key not in self._cached or self._cached[key][1:] != size_and_times:
            self._cached[key] = [sha256(path), *size_and_times]
            self._unsaved_bytes += status.st_size + 1  # the hash of an empty file must be saved too
            if self._unsaved_bytes > _SAVE_EVERY:
                self._save()
        return str(self._cached[key][0])

    def of_games(self, folder: Path) -> str:
        """Return one hash of the files of recorded games in a folder."""
        return self._of_files(folder, (folder / name for names in GAME_FILE_NAMES.values() for name in names))

    def of_export(self, export: Export) -> str:
        """Return one hash of the annotation files of a COCO-format export."""
        return self._of_files(export.folder, export.files.values())

    def of_pictures(self, folder: Path) -> str:
        """Return one hash of all the pictures and zips in a folder and below it."""
        files = []
        visited = set()
        # People link their COCO folders, so links are followed, but each real folder only once.
        for parent, subfolders, names in os.walk(folder, followlinks=True):
            real_path = os.path.realpath(parent)
            if real_path in visited:
                subfolders.clear()  # os.walk enters only the folders that are left in this list
                continue
            visited.add(real_path)
            subfolders[:] = sorted(name for name in subfolders if _may_hold_data(Path(parent, name)))
            files += [Path(parent, name) for name in names if name.lower().endswith(_PICTURE_SUFFIXES)]
        return self._of_files(folder, files)

    def _of_files(self, folder: Path, files: Iterable[Path]) -> str:
        """Return one hash of the names within `folder` and the contents of those files that exist."""
        digest = hashlib.sha256()
        existing = sorted(path for path in files if path.is_file())
        for path in progress_bar(f"hashing {folder.name}", existing):
            digest.update(os.fsencode(f"{path.relative_to(folder).as_posix()} {self.of_file(path)}\n"))
        return digest.hexdigest()

    def _save(self) -> None:
        if self._unsaved_bytes:
            with file_lock(self._cache_file.with_suffix(".lock")):  # queued experiments share the file
                write_json(self._cache_file, "hashes", {"files": self._cached})
            self._unsaved_bytes = 0


def _may_hold_data(folder: Path) -> bool:
    """Return False for a hidden folder, a project, and a project's reports.

    A user may keep a project within the data's folder. Its every new plot would count as a new picture.
    """
    is_project = (folder / paths.GRAPH).exists()
    is_reports = folder.name == paths.REPORTS.name and (folder.parent / paths.GRAPH).exists()
    return not (folder.name.startswith(".") or is_project or is_reports)
