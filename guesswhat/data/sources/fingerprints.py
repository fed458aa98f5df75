"""Hash the user's own data, so that the pipeline reruns when that data changes.

DVC does not track the folder that `data.path` in params.yaml names. So these hashes, the *fingerprints*, go
into each job's *key*, the hash of its inputs that decides whether it runs again (see storage/keys).
The data can be tens of gigabytes. Each file's hash is therefore cached, and the file is read again only when
its size or one of its timestamps has changed.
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
_SAVE_EVERY = 1 << 30  # the cache is saved after each GiB that is hashed, so an interruption loses little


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
        absolute_path = str(path.absolute())
        status = path.stat()
        size_and_times = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        is_up_to_date = absolute_path in self._cached and self._cached[absolute_path][1:] == size_and_times
        if not is_up_to_date:
            self._cached[absolute_path] = [sha256(path), *size_and_times]
            # `_save` does nothing while this count is 0, so add 1 to have an empty file's hash saved too.
            self._unsaved_bytes += status.st_size + 1
            if self._unsaved_bytes > _SAVE_EVERY:
                self._save()
        return str(self._cached[absolute_path][0])

    def of_games(self, folder: Path) -> str:
        """Return one hash of a folder's files of games in the GuessWhat?! format."""
        return self._of_files(folder, (folder / name for names in GAME_FILE_NAMES.values() for name in names))

    def of_export(self, export: Export) -> str:
        """Return one hash of the annotation files of an export, which is a folder in COCO's format."""
        return self._of_files(export.folder, export.files.values())

    def of_pictures(self, folder: Path) -> str:
        """Return one hash of all the pictures and zips in a folder and below it."""
        files = []
        visited = set()
        # A data folder often holds symlinks to pictures elsewhere, so links are followed. Each real folder is
        # visited only once, since links can form a cycle.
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
        """Return one hash of the files' contents and their paths in `folder`. Missing files are skipped."""
        digest = hashlib.sha256()
        existing = sorted(path for path in files if path.is_file())
        for path in progress_bar(f"hashing {folder.name}", existing):
            digest.update(os.fsencode(f"{path.relative_to(folder).as_posix()} {self.of_file(path)}\n"))
        return digest.hexdigest()

    def _save(self) -> None:
        if self._unsaved_bytes:
            # DVC's queued experiments share the cache file, and may run at once.
            with file_lock(self._cache_file.with_suffix(".lock")):
                write_json(self._cache_file, "hashes", {"files": self._cached})
            self._unsaved_bytes = 0


def _may_hold_data(folder: Path) -> bool:
    """Return False for a hidden folder, a guesswhat project, and the folder of a project's reports.

    A user may keep a project within the data's folder, or the data in the project's own folder. Every new
    plot would then count as a new picture, and make the pipeline run again.
    """
    is_project = (folder / paths.GRAPH).exists()  # a project is recognised by its dvc.yaml
    is_reports = folder.name == paths.REPORTS.name and (folder.parent / paths.GRAPH).exists()
    return not (folder.name.startswith(".") or is_project or is_reports)
