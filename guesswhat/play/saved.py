"""The file of saved games, which several servers may share."""

import gzip
import json
from pathlib import Path
from typing import Any

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.sources.layouts import read_whole_games
from guesswhat.data.sources.limits import unzipped
from guesswhat.storage.formats import replacing
from guesswhat.storage.locks import file_lock


def add_games(path: Path, games: list[dict[str, Any]]) -> None:
    """Add the games that the file lacks, numbered on from its last. It stays gzipped if it is."""
    path = path.resolve()
    try:
        with file_lock(path.with_name(f"{path.name}.lock")):
            lines, present, is_gzipped = [], [], path.suffix == ".gz"
            if path.exists() and path.stat().st_size:
                present = list(read_whole_games(path))
                with unzipped(path) as file:
                    lines, is_gzipped = file.read().splitlines(), isinstance(file, gzip.GzipFile)
            known, last = {_identity(line) for _, line in present}, max((g.id for g, _ in present), default=0)
            new = {_identity(game): game for game in games if _identity(game) not in known}
            lines += [json.dumps(game | {"id": n}).encode() for n, game in enumerate(new.values(), last + 1)]
            content = b"".join(line + b"\n" for line in lines)
            with replacing(path) as scratch:
                scratch.write_bytes(gzip.compress(content) if is_gzipped else content)
    except OSError as error:
        raise GuessWhatError(f"{path}: the game was not saved ({error.strerror})") from error


def _identity(game: dict[str, Any]) -> str:
    return json.dumps(game | {"id": None}, sort_keys=True)
