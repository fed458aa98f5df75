"""The prepared games in Parquet: one file for each split, and one row for each game.

The stage `prepare` writes these files, and every later stage reads them. Writing and reading can handle one
chunk of games at a time, so that a large dataset need not fit into memory as Python objects. Nothing here
imports torch; tensors.py turns a table into tensors.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import SPLITS, Box, Game, Object, Picture
from guesswhat.data.wording import tokenize
from guesswhat.storage.formats import replacing, strip_version_fields, version_fields

CHUNK = 2048  # games in each of Parquet's row groups
# The names of the two JSON files that lie beside the splits.
VOCABULARY = paths.VOCABULARY.name
SUMMARY = paths.SUMMARY.name

_PICTURE = pa.struct({"id": pa.int64(), "file_name": pa.string(), "width": pa.int32(), "height": pa.int32()})
_OBJECT = pa.struct(
    {"id": pa.int64(), "category": pa.string(), "category_id": pa.int64(), "bbox": pa.list_(pa.float64())}
)
# The fields of `Game` (records.py), plus `words`, which saves every later stage from tokenising again.
_SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "status": pa.string(),
        "picture": _PICTURE,
        "objects": pa.list_(_OBJECT),
        "target": pa.int32(),
        "questions": pa.list_(pa.string()),
        "answers": pa.list_(pa.string()),
        "words": pa.list_(pa.list_(pa.string())),  # each question, split into words
    },
    metadata={"guesswhat": json.dumps(version_fields("games"))},  # the name and the version of this format
)


def split_path(folder: Path, split: str) -> Path:
    return folder / f"{split}.parquet"


def absent_path(folder: Path, split: str) -> Path:
    """Return the file of a split's questions about absent things, which `data.absent_questions` adds."""
    return folder / f"{split}-absent.parquet"


def to_table(games: list[Game]) -> pa.Table:
    columns = {field: [getattr(game, field) for game in games] for field in Game._fields}
    columns["words"] = [[tokenize(question) for question in game.questions] for game in games]
    return pa.table(columns, schema=_SCHEMA)


def to_games(table: pa.Table) -> list[Game]:
    """Return a table's rows as plain records."""
    games = []
    for row in table.select(Game._fields).to_pylist():
        row["picture"] = Picture(**row["picture"])
        row["objects"] = [
            Object(obj["id"], obj["category"], obj["category_id"], tuple(obj["bbox"]))
            for obj in row["objects"]
        ]
        games.append(Game(**row))
    return games


def write_table(path: Path, games: Iterable[Game]) -> None:
    """Write games a chunk at a time. The file appears only once it is complete."""
    games = iter(games)
    # `replacing` gives a temporary path, and renames it to `path` if the block succeeds.
    with replacing(path) as scratch, pq.ParquetWriter(scratch, _SCHEMA) as writer:
        while chunk := list(islice(games, CHUNK)):
            writer.write_table(to_table(chunk))


def read_table(path: Path) -> pa.Table:
    return _open(path).read()


def read_oracle_table(folder: Path, split: str) -> pa.Table:
    """Return what the Oracle learns from: a split's games, and its questions about absent things, if any."""
    files = [split_path(folder, split)]
    if absent_path(folder, split).exists():
        files.append(absent_path(folder, split))
    return pa.concat_tables([read_table(file) for file in files])


def oracle_questions(folder: Path) -> tuple[str, ...]:
    """Return each distinct question that the Oracle was trained on, the commonest first."""
    counts = pc.value_counts(pc.list_flatten(read_oracle_table(folder, "train")["questions"]))
    order = np.argsort(-counts.field("counts").to_numpy(), kind="stable")
    return tuple(counts.field("values").take(order).to_pylist())


def read_chunks(path: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """Yield a file's games in the chunks in which they were written."""
    file = _open(path)
    for row_group in range(file.num_row_groups):
        yield file.read_row_group(row_group, columns, use_threads=False)


def has_unknown_words(folder: Path, known: list[str]) -> bool:
    """Return whether any training question has a word that is not among those `known`."""
    for chunk in read_chunks(split_path(folder, "train"), ["words"]):
        words = pc.unique(pc.list_flatten(chunk["words"], recursive=True)).to_pylist()
        if set(words).difference(known):
            return True
    return False


def read_boxes(folder: Path) -> list[tuple[Picture, Box]]:
    """Return every object's picture and box, each once, in the order of the pictures' ids."""
    boxes: set[tuple[Picture, Box]] = set()
    for split in SPLITS:
        for chunk in read_chunks(split_path(folder, split), ["picture", "objects"]):
            for row in chunk.to_pylist():
                picture = Picture(**row["picture"])
                boxes.update((picture, tuple(obj["bbox"])) for obj in row["objects"])
    return sorted(boxes)


def read_pictures(folder: Path, splits: Iterable[str] = SPLITS) -> list[Picture]:
    """Return the pictures of these splits, each once, in the order of their ids."""
    by_id = {}
    for split in splits:
        for chunk in read_chunks(split_path(folder, split), ["picture"]):
            for picture in chunk["picture"].to_pylist():
                by_id[picture["id"]] = Picture(**picture)
    return sorted(by_id.values())


def one_row_per_picture(picture_ids: ArrayLike) -> NDArray[np.intp]:
    """Return the row of the first game on each picture, in the order of the pictures' ids."""
    _, first_rows = np.unique(picture_ids, return_index=True)
    return first_rows


def _open(path: Path) -> pq.ParquetFile:
    """Open a file of games, and refuse one of another format or of a newer version."""
    try:
        file = pq.ParquetFile(path)
    except (OSError, pa.ArrowInvalid) as error:
        raise GuessWhatError(f"{path}: cannot be read as a games file ({error})") from error
    metadata = file.schema_arrow.metadata or {}
    header = json.loads(metadata.get(b"guesswhat", "null"))
    strip_version_fields(header, "games", path)  # called only for its check, which raises on a wrong header
    return file
