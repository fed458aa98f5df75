"""Games about new objects in training pictures: those that no recorded game has as its target."""

import random
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from guesswhat.data.table import read_chunks, split_path

MOST = 10_000


def new_object_games(folder: Path) -> list[pa.Table]:
    """Return one game for each training picture that has a new object, up to `MOST`, in chunks."""
    path, rng = split_path(folder, "train"), random.Random(0)
    used = defaultdict(set)
    for chunk in read_chunks(path, ["picture", "objects", "target"]):
        for (picture, objects), target in zip(_ids(chunk), chunk["target"].to_pylist(), strict=True):
            used[picture].add(objects[target])
    tables, room = [], MOST
    for chunk in read_chunks(path):
        targets: dict[int, int] = {}
        for row, (picture, objects) in enumerate(_ids(chunk)):
            if picture in used and len(targets) < room:
                old = used.pop(picture)
                if new := [index for index, each in enumerate(objects) if each not in old]:
                    targets[row] = rng.choice(new)
        if targets:
            column = chunk.schema.get_field_index("target")
            tables.append(chunk.take(list(targets)).set_column(column, "target", [list(targets.values())]))
        if not (room := room - len(targets)):
            break
    return tables


def _ids(chunk: pa.Table) -> list[tuple[int, list[int]]]:
    objects = chunk["objects"].combine_chunks()
    ids = pa.ListArray.from_arrays(objects.offsets, objects.values.field("id"))
    return list(zip(pc.struct_field(chunk["picture"], "id").to_pylist(), ids.to_pylist(), strict=True))
