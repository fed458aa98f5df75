"""Make games about *new objects*: objects in training pictures that no recorded game has as its target.

They test a new target in a known picture, whereas the test split has new pictures.
"""

import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pyarrow as pa
import pyarrow.compute as pc

from guesswhat.data.table import read_chunks, split_path

MOST_GAMES = 10_000


def new_object_games(folder: Path) -> list[pa.Table]:
    """Return, in chunks, a game for each training picture that has a new object, up to `MOST_GAMES`.

    Each is the picture's first recorded game, with a random new object as its target.
    """
    path = split_path(folder, "train")
    recorded_targets = _recorded_targets(path)
    generator = random.Random(0)
    chunks = []
    room = MOST_GAMES
    for chunk in read_chunks(path):
        new_targets: dict[int, int] = {}  # by the chunk's row
        for row, (picture_id, object_ids) in enumerate(_ids(chunk)):
            if picture_id not in recorded_targets or len(new_targets) == room:
                continue
            used_ids = recorded_targets.pop(picture_id)  # so the picture's later games are skipped
            new_objects = [index for index, object_id in enumerate(object_ids) if object_id not in used_ids]
            if new_objects:
                new_targets[row] = generator.choice(new_objects)
        if new_targets:
            games = chunk.take(list(new_targets))
            column = games.schema.get_field_index("target")
            chunks.append(games.set_column(column, "target", [list(new_targets.values())]))
        room -= len(new_targets)
        if room == 0:
            break
    return chunks


def describe_new_objects(folder: Path) -> dict[str, float]:
    """Return how many such games there are, and the percentage that a random guess wins."""
    object_counts: list[int] = []
    for chunk in new_object_games(folder):
        object_counts += pc.list_value_length(chunk["objects"]).to_pylist()
    if not object_counts:
        return {}
    return {"games": len(object_counts), "chance": fmean(100 / count for count in object_counts)}


def _recorded_targets(path: Path) -> dict[int, set[int]]:
    """Return the ids of the objects that are a recorded game's target, by their picture's id."""
    targets = defaultdict(set)
    for chunk in read_chunks(path, ["picture", "objects", "target"]):
        for (picture_id, object_ids), target in zip(_ids(chunk), chunk["target"].to_pylist(), strict=True):
            targets[picture_id].add(object_ids[target])
    return targets


def _ids(chunk: pa.Table) -> list[tuple[int, list[int]]]:
    """Return the id of each game's picture, with the ids of its objects."""
    picture_ids = pc.struct_field(chunk["picture"], "id")
    objects = chunk["objects"].combine_chunks()
    object_ids = pa.ListArray.from_arrays(objects.offsets, objects.values.field("id"))
    return list(zip(picture_ids.to_pylist(), object_ids.to_pylist(), strict=True))
