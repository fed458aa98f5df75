"""Prepared games in Parquet: a row a game, written and read a chunk at a time."""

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
from guesswhat.storage.formats import replacing, stamp, unstamp

CHUNK = 2048
VOCABULARY, SUMMARY = paths.VOCABULARY.name, paths.SUMMARY.name

_PICTURE = pa.struct({"id": pa.int64(), "file_name": pa.string(), "width": pa.int32(), "height": pa.int32()})
_OBJECT = pa.struct(
    {"id": pa.int64(), "category": pa.string(), "category_id": pa.int64(), "bbox": pa.list_(pa.float64())}
)
_SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "status": pa.string(),
        "picture": _PICTURE,
        "objects": pa.list_(_OBJECT),
        "target": pa.int32(),
        "questions": pa.list_(pa.string()),
        "answers": pa.list_(pa.string()),
        "words": pa.list_(pa.list_(pa.string())),  # the questions, tokenised
    },
    metadata={"guesswhat": json.dumps(stamp("games"))},
)


def split_path(folder: Path, split: str) -> Path:
    return folder / f"{split}.parquet"


def to_table(games: list[Game]) -> pa.Table:
    words = [[tokenize(question) for question in game.questions] for game in games]
    return pa.table([*map(list, zip(*games, strict=True)), words], schema=_SCHEMA)


def to_games(table: pa.Table) -> list[Game]:
    games = []
    for row in table.select(Game._fields).to_pylist():
        objects = [Object(**o | {"bbox": tuple(o["bbox"])}) for o in row["objects"]]
        games.append(Game(**row | {"picture": Picture(**row["picture"]), "objects": objects}))
    return games


def write_table(path: Path, games: Iterable[Game]) -> None:
    games = iter(games)
    with replacing(path) as scratch, pq.ParquetWriter(scratch, _SCHEMA) as writer:
        while chunk := list(islice(games, CHUNK)):
            writer.write_table(to_table(chunk))


def _open(path: Path) -> pq.ParquetFile:
    try:
        file = pq.ParquetFile(path)
    except (OSError, pa.ArrowInvalid) as error:
        raise GuessWhatError(f"{path}: cannot be read as a games file ({error})") from error
    unstamp(json.loads((file.schema_arrow.metadata or {}).get(b"guesswhat", "null")), "games", path)
    return file


def read_table(path: Path) -> pa.Table:
    return _open(path).read()


def read_chunks(path: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    file = _open(path)
    for group in range(file.num_row_groups):
        yield file.read_row_group(group, columns, use_threads=False)


def has_unknown_words(folder: Path, known: list[str]) -> bool:
    """Whether any training question has a word that is not among those `known`."""
    chunks = read_chunks(split_path(folder, "train"), ["words"])
    said = (pc.list_flatten(chunk["words"], recursive=True) for chunk in chunks)
    return any(set(pc.unique(words).to_pylist()).difference(known) for words in said)


def read_boxes(folder: Path) -> list[tuple[Picture, Box]]:
    """Return every object's picture and box, each once, in order of the picture's id."""
    chunks = (c for split in SPLITS for c in read_chunks(split_path(folder, split), ["picture", "objects"]))
    rows = (row for chunk in chunks for row in chunk.to_pylist())
    return sorted({(Picture(**row["picture"]), tuple(o["bbox"])) for row in rows for o in row["objects"]})


def read_pictures(folder: Path, splits: Iterable[str] = SPLITS) -> list[Picture]:
    """Return the pictures of these splits, each once, in order of id."""
    pictures = {
        picture["id"]: Picture(**picture)
        for split in splits
        for chunk in read_chunks(split_path(folder, split), ["picture"])
        for picture in chunk["picture"].to_pylist()
    }
    return sorted(pictures.values())


def one_row_per_picture(picture_ids: ArrayLike) -> NDArray[np.intp]:
    """Return the row of the first game on each picture, in the order of the pictures' ids."""
    _, first_rows = np.unique(picture_ids, return_index=True)
    return first_rows
