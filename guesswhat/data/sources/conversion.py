"""The work of `guesswhat convert`: rewrite a file of games in layout B.

The GuessWhat?! dataset has been published in two layouts, which name their keys differently (see layouts.py).
This project writes the paper's, layout A, but the dataset authors' current loader reads only layout B.
"""

import gzip
import json
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import Game
from guesswhat.data.sources.layouts import as_layout_a, read_games_with_json
from guesswhat.storage.formats import replacing


def convert_to_layout_b(source: Path, target: Path) -> int:
    """Write the games of `source` to the new file `target`, and return their number.

    `target` is gzipped if its name ends in `.gz`.
    """
    if target.exists():
        raise GuessWhatError(f"{target}: is there already; name a new file")
    count = 0
    with replacing(target) as scratch, scratch.open("wb") as raw:
        # Without a name and a time in gzip's header, the same games give the same bytes.
        output = (
            gzip.GzipFile(filename="", mode="wb", compresslevel=3, fileobj=raw, mtime=0)
            if target.suffix == ".gz"
            else nullcontext(raw)
        )
        with output as file:
            for game, original in read_games_with_json(source):
                file.write(json.dumps(as_layout_b(game, original)).encode() + b"\n")
                count += 1
    return count


def as_layout_b(game: Game, original: dict[str, Any]) -> dict[str, Any]:
    """Return a game in layout B. `original` is the JSON of its line, in either layout.

    The original's other keys, such as the objects' outlines, are kept. A key that the authors' loader needs
    and that the original lacks is filled in from `as_layout_a(game)`, which has all of them.
    """
    defaults = as_layout_a(game)
    # Here and below, the right-hand side of `|` wins where both dicts have a key.
    picture = defaults["image"] | (original.get("image") or original["picture"])
    return _without(original, "id", "image") | {
        "dialogue_id": game.id,
        "picture_id": game.picture.id,
        "picture": _without(picture, "id"),
        "objects": _objects_by_id(defaults["objects"], original["objects"]),
        "qas": _turns(defaults["qas"], original["qas"]),
    }


def _objects_by_id(defaults: list[dict[str, Any]], original: list[Any] | dict[str, Any]) -> dict[str, Any]:
    """Return layout B's mapping of objects, where each has an `object_id` in place of an `id`."""
    # The original may be in either layout: a list of objects with `id`, or a mapping with `object_id`.
    listed = original.values() if isinstance(original, dict) else original
    original_by_id = {int(obj.get("id", obj.get("object_id"))): obj for obj in listed}
    objects = {}
    for obj in defaults:
        merged = {"iscrowd": False} | obj | original_by_id[obj["id"]]
        objects[str(obj["id"])] = _without(merged, "id") | {"object_id": obj["id"]}
    return objects


def _turns(defaults: list[dict[str, Any]], original: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return layout B's turns, which have `q` and `a` in place of `question` and `answer`."""
    turns = []
    for turn, original_turn in zip(defaults, original, strict=True):
        other_keys = _without(original_turn, "question", "answer")
        turns.append({"id": turn["id"], **other_keys, "q": turn["question"], "a": turn["answer"]})
    return turns


def _without(mapping: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}
