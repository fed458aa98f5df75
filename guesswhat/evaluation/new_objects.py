"""Make games about *new objects*: objects in training pictures that are the target of no training game.

Such games test a new target in a known picture, whereas the test split has new pictures.
"""

import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pyarrow as pa
import pyarrow.compute as pc

from guesswhat.data.sampling import sample_of
from guesswhat.data.table import read_chunks, split_path

MOST_GAMES = 10_000


def new_object_games(folder: Path, limit: int | None = None) -> list[pa.Table]:
    """Return a game for each training picture that has a new object, up to `MOST_GAMES` games in all.

    `folder` holds the prepared games. Each returned game is a copy of the picture's first game in the
    dataset, with a random new object as its target. The games come as several tables, one for each chunk in
    which the training split is read. With a `limit`, they come as one table of at most so many games.
    """
    path = split_path(folder, "train")
    recorded_targets = _recorded_targets(path)
    generator = random.Random(0)
    chunks = []
    games_left = MOST_GAMES
    for chunk in read_chunks(path):
        new_targets: dict[int, int] = {}  # from a game's row in the chunk to the index of its new target
        for row, (picture_id, object_ids) in enumerate(_ids(chunk)):
            if picture_id not in recorded_targets or len(new_targets) == games_left:
                continue
            # Removing the picture here makes the test above skip its later games.
            used_ids = recorded_targets.pop(picture_id)
            new_objects = [index for index, object_id in enumerate(object_ids) if object_id not in used_ids]
            if new_objects:
                new_targets[row] = generator.choice(new_objects)
        if new_targets:
            games = chunk.take(list(new_targets))
            column = games.schema.get_field_index("target")
            chunks.append(games.set_column(column, "target", [list(new_targets.values())]))
        games_left -= len(new_targets)
        if games_left == 0:
            break
    if chunks and limit:
        return [sample_of(pa.concat_tables(chunks), limit)]
    return chunks


def describe_new_objects(folder: Path, limit: int | None = None) -> dict[str, float]:
    """Return how many games about new objects there are, and the percentage that a random guess wins."""
    object_counts: list[int] = []
    for chunk in new_object_games(folder, limit):
        object_counts += pc.list_value_length(chunk["objects"]).to_pylist()
    if not object_counts:
        return {}
    return {"games": len(object_counts), "chance": fmean(100 / count for count in object_counts)}


def _recorded_targets(path: Path) -> dict[int, set[int]]:
    """Return, for each picture's id, the ids of its objects that are the target of some game in the file."""
    targets = defaultdict(set)
    for chunk in read_chunks(path, ["picture", "objects", "target"]):
        for (picture_id, object_ids), target in zip(_ids(chunk), chunk["target"].to_pylist(), strict=True):
            targets[picture_id].add(object_ids[target])
    return targets


def _ids(chunk: pa.Table) -> list[tuple[int, list[int]]]:
    """Return the id of each game's picture, with the ids of its objects."""
    picture_ids = pc.struct_field(chunk["picture"], "id")
    objects = chunk["objects"].combine_chunks()
    # Turn each game's list of objects into a list of ids, without making Python objects of the other fields.
    object_ids = pa.ListArray.from_arrays(objects.offsets, objects.values.field("id"))
    return list(zip(picture_ids.to_pylist(), object_ids.to_pylist(), strict=True))
