"""Rewrite a file of games in layout B, the only one that the dataset authors' current loader reads."""

import gzip
import json
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import Game
from guesswhat.data.sources.layouts import layout_a, read_whole_games
from guesswhat.storage.formats import replacing


def convert_to_layout_b(source: Path, target: Path) -> int:
    """Return the number of games. `target` is gzipped if its name ends in `.gz`."""
    if target.exists():
        raise GuessWhatError(f"{target}: is there already; name a new file")
    count = 0
    with (
        replacing(target) as scratch,
        scratch.open("wb") as raw,
        gzip.GzipFile("", "wb", 3, raw, mtime=0) if target.suffix == ".gz" else nullcontext(raw) as file,
    ):
        for game, written in read_whole_games(source):
            file.write(json.dumps(layout_b(game, written)).encode() + b"\n")
            count += 1
    return count


def layout_b(game: Game, written: dict[str, Any]) -> dict[str, Any]:
    """`written` is the game's line, in either layout. Its other keys, such as the outlines, are kept."""
    complete, listed = layout_a(game), written["objects"]
    objects = {
        int(each.get("id", each.get("object_id"))): each
        for each in (listed.values() if isinstance(listed, dict) else listed)
    }
    return _without(written, "id", "image") | {
        "dialogue_id": game.id,
        "picture_id": game.picture.id,
        "picture": _without(complete["image"] | (written.get("image") or written["picture"]), "id"),
        "objects": {
            str(each["id"]): _without({"iscrowd": False} | each | objects[each["id"]], "id")
            | {"object_id": each["id"]}
            for each in complete["objects"]
        },
        "qas": [
            {"id": turn["id"]}
            | _without(own, "question", "answer")
            | {"q": turn["question"], "a": turn["answer"]}
            for turn, own in zip(complete["qas"], written["qas"], strict=True)
        ],
    }


def _without(mapping: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}
