"""The file of saved games, which several servers may share."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.sources.layouts import read_whole_games
from guesswhat.storage.formats import replacing


def add_games(path: Path, games: list[dict[str, Any]]) -> None:
    """Add the games that the file does not hold yet. They are numbered on from its last."""
    path = path.resolve()
    try:
        with FileLock(path.with_name(f"{path.name}.lock")):
            lines = path.read_bytes().splitlines() if path.exists() else []
            present = list(read_whole_games(path)) if lines else []
            known, last = {_identity(line) for _, line in present}, max((g.id for g, _ in present), default=0)
            new = {_identity(game): game for game in games if _identity(game) not in known}
            lines += [json.dumps(game | {"id": n}).encode() for n, game in enumerate(new.values(), last + 1)]
            with replacing(path) as scratch:
                scratch.write_bytes(b"".join(line + b"\n" for line in lines))
    except OSError as error:
        raise GuessWhatError(f"{path}: the game was not saved ({error.strerror})") from error


def _identity(game: dict[str, Any]) -> str:
    return json.dumps(game | {"id": None}, sort_keys=True)
