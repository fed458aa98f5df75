"""Choose some of a split's games at random, for `evaluate.games` and the other limits on games.

The first games of a split would be a poor sample, because several games in a row share a picture. So the
sample takes one game from as many pictures as it can, before it takes a second from any. It depends on
nothing but the games, so every row of a report and every seed plays the same ones.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from guesswhat.data.table import CHUNK, read_chunks, read_table


def spread_sample(picture_ids: ArrayLike, count: int) -> NDArray[np.intp]:
    """Return the rows of `count` games, or of all if there are fewer, in ascending order.

    `picture_ids` has each game's picture. A larger sample holds all the games of a smaller one.
    """
    _, picture_of_game = np.unique(picture_ids, return_inverse=True)
    # NumPy promises that this older generator gives the same numbers in every version.
    generator = np.random.RandomState(0)
    place_of_picture = generator.permutation(picture_of_game.max() + 1)[picture_of_game]  # [games]
    # The games by picture, with the pictures and each picture's games in a random order.
    rows = np.lexsort([generator.permutation(len(picture_of_game)), place_of_picture])
    places = place_of_picture[rows]
    rank_in_picture = np.arange(len(rows)) - np.searchsorted(places, places)
    return np.sort(rows[np.argsort(rank_in_picture, kind="stable")[:count]])


def sample_of(table: pa.Table, count: int | None) -> pa.Table:
    """Return `spread_sample`'s games of a table. With a `count` of None, return them all."""
    if count is None or count >= len(table):
        return table
    return table.take(spread_sample(pc.struct_field(table["picture"], "id").to_numpy(), count))


def read_sample_chunks(path: Path, count: int | None) -> Iterator[pa.Table]:
    """Yield the sample of a file's games, a few thousand at a time."""
    if count is None:
        yield from read_chunks(path)
        return
    sample = sample_of(read_table(path), count)
    for start in range(0, len(sample), CHUNK):
        yield sample.take(np.arange(start, min(start + CHUNK, len(sample))))
