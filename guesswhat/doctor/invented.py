"""Games and photos with the real set's shapes and no meaning, for timing before anything is downloaded."""

import gzip
import json
import random
from itertools import accumulate
from pathlib import Path

import numpy as np
from PIL import Image

from guesswhat.data.games.records import Picture, split_sizes
from guesswhat.data.provenance.published import WORDS
from guesswhat.data.sources.source import Source

# People's questions mostly begin alike, and the models read a shared beginning once.
_OPENINGS = ("is it", "is it", "is it a", "is it the", "is the", "")


def write_games(folder: Path, games: int) -> Source:
    """Write layout A: 2.3 games a picture, 8.6 objects with their outlines, 5.3 questions of 5.6 words."""
    rng, words = random.Random(0), [f"w{n}" for n in range(WORDS)]
    zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def numbers(count: int) -> list[float]:
        return [round(rng.uniform(1, 300), 2) for _ in range(count)]

    def objects(count: int) -> str:
        kinds = enumerate(rng.choices(range(1, 81), k=count))
        return json.dumps(
            [
                {"id": n, "category": f"kind {kind}", "category_id": kind, "bbox": numbers(4), "area": 1000.5}
                | {"segment": [numbers(2 * rng.randint(8, 60))]}
                for n, kind in kinds
            ]
        )

    def turn() -> str:
        opening = rng.choice(_OPENINGS).split()
        rest = rng.choices(
            words, cum_weights=zipf, k=max(1, rng.choice((3, 3, 4, 4, 4, 5, 9)) - len(opening))
        )
        return json.dumps(
            {"id": 1, "question": " ".join(opening + rest) + "?", "answer": rng.choice(("Yes", "No"))}
        )

    # Pools far larger than gzip's window make the files quick to write, but no easier to read.
    scenes = [objects(int(rng.triangular(3, 21, 3.3))) for _ in range(2000)]
    turns, files = [turn() for _ in range(50_000)], {}
    for offset, (split, count) in enumerate(split_sizes(games).items()):
        files[split] = {"name": f"guesswhat.{split}.jsonl.gz", "sha256": "", "games": count}
        with gzip.open(folder / f"guesswhat.{split}.jsonl.gz", "wt", compresslevel=1) as file:
            for game in range(count):
                picture = offset * games + int(game / 2.3)
                image = {
                    "id": picture,
                    "file_name": f"COCO_train2014_{picture:012}.jpg",
                    "width": 640,
                    "height": 480,
                }
                qas = ", ".join(rng.choices(turns, k=1 + int(rng.expovariate(1 / 4.8))))
                status = "success" if rng.random() < 0.84 else "failure"
                file.write(
                    f'{{"id": {offset * games + game}, "status": "{status}", "object_id": 0, '
                    f'"image": {json.dumps(image)}, "objects": {rng.choice(scenes)}, "qas": [{qas}]}}\n'
                )
    return Source("guesswhat", str(folder), files)


def write_photo(folder: Path) -> Picture:
    """Write a JPEG that is about as large, and as slow to decode, as one of COCO's."""
    coarse = np.random.default_rng(0).integers(256, size=(120, 160, 3), dtype=np.uint8)
    picture = Picture(0, "invented.jpg", 640, 480)
    Image.fromarray(coarse).resize(picture.size).save(folder / picture.file_name, quality=85)
    return picture
