"""Hashes of a user's files. A file is read again only when its size or one of its times has changed."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.images.decoding import SUFFIXES
from guesswhat.data.sources.coco_export import Export
from guesswhat.data.sources.source import NAMES
from guesswhat.storage.formats import read_json, sha256, write_json
from guesswhat.storage.locks import file_lock

_PICTURES = (*SUFFIXES, ".zip")
_SAVE_EVERY = 1 << 30  # bytes hashed


class Fingerprints:
    def __init__(self, memory: Path) -> None:
        self.memory, self.unsaved = memory, 0
        self.known: dict[str, list[Any]] = {}
        with suppress(GuessWhatError):  # without it, the files are just read again
            self.known = read_json(memory, "hashes")["files"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.unsaved:
            with file_lock(self.memory.with_suffix(".lock")):  # queued experiments share the file
                write_json(self.memory, "hashes", {"files": self.known})
            self.unsaved = 0

    def of_file(self, path: Path) -> str:
        status, key = path.stat(), str(path.absolute())
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if self.known.get(key, [None])[1:] != stamp:
            self.known[key] = [sha256(path), *stamp]
            self.unsaved += status.st_size + 1
            if self.unsaved > _SAVE_EVERY:
                self.__exit__()
        return str(self.known[key][0])

    def _of_all(self, folder: Path, files: Iterable[Path]) -> str:
        digest = hashlib.sha256()
        for path in tqdm(
            sorted(filter(Path.is_file, files)), f"hashing {folder.name}", delay=2, disable=None
        ):
            digest.update(os.fsencode(f"{path.relative_to(folder).as_posix()} {self.of_file(path)}\n"))
        return digest.hexdigest()

    def of_games(self, folder: Path) -> str:
        return self._of_all(folder, (folder / name for names in NAMES.values() for name in names))

    def of_export(self, export: Export) -> str:
        return self._of_all(export.folder, export.files.values())

    def of_pictures(self, folder: Path) -> str:
        files, seen = [], set()
        for parent, folders, names in os.walk(folder, followlinks=True):  # people link their COCO folders
            if (real := os.path.realpath(parent)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not _is_no_input(Path(parent, name)))
            files += [Path(parent, name) for name in names if name.lower().endswith(_PICTURES)]
        return self._of_all(folder, files)


def _is_no_input(folder: Path) -> bool:
    """An export's folder may hold a project, whose every report would look like new pictures."""
    is_report = folder.name == paths.REPORTS.name and (folder.parent / paths.GRAPH).exists()
    return folder.name.startswith(".") or is_report or (folder / paths.GRAPH).exists()
