"""The file that `guesswhat play` saves finished games to.

It has one game on each line, as JSON in the layout of the GuessWhat?! dataset. Several servers may share the
file, so it is changed under a lock, and replaced atomically.
"""

import gzip
import json
from pathlib import Path
from typing import Any

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.sources.layouts import read_games_with_json
from guesswhat.data.sources.limits import open_decompressed
from guesswhat.storage.formats import replacing
from guesswhat.storage.locks import file_lock


def add_games(path: Path, games: list[dict[str, Any]]) -> None:
    """Append the games that are not yet in the file. Their ids continue from the file's highest id."""
    path = path.resolve()
    try:
        with file_lock(path.with_name(f"{path.name}.lock")):
            _rewrite_with(path, games)
    except OSError as error:
        raise GuessWhatError(f"{path}: the game was not saved ({error.strerror})") from error


def _rewrite_with(path: Path, games: list[dict[str, Any]]) -> None:
    """Write the file's lines and then the new games. A file that is gzipped stays so, whatever its name."""
    if path.exists() and path.stat().st_size > 0:
        saved_games = list(read_games_with_json(path))  # each `Game`, with its JSON
        with open_decompressed(path) as file:
            lines = file.read().splitlines()
            is_gzipped = isinstance(file, gzip.GzipFile)
    else:
        saved_games = []
        lines = []
        is_gzipped = path.suffix == ".gz"

    known = {_identity(as_json) for _, as_json in saved_games}
    last_id = max((record.id for record, _ in saved_games), default=0)
    for game in games:
        if _identity(game) not in known:
            known.add(_identity(game))
            last_id += 1
            lines.append(json.dumps(game | {"id": last_id}).encode())

    content = b"".join(line + b"\n" for line in lines)
    with replacing(path) as scratch:
        scratch.write_bytes(gzip.compress(content) if is_gzipped else content)


def _identity(game: dict[str, Any]) -> str:
    """Return a string that is equal for two games if they differ in nothing but their ids."""
    return json.dumps(game | {"id": None}, sort_keys=True)
