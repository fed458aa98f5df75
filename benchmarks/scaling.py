"""Measure the time and peak memory of the stage `prepare`, on invented games like those of the real set.

table.py calls `measure`. That runs this module as a script, so that the memory is that of `prepare` alone.
It needs Linux.
"""

import gzip
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from guesswhat.config.settings import DataSettings
from guesswhat.data.published import WORDS
from guesswhat.data.records import split_sizes
from guesswhat.data.sources.prepare import prepare
from guesswhat.data.sources.source import Source

REAL_GAMES = 155_000
GAMES_PER_PICTURE = 2.3
SUCCESS_RATE = 0.84


def measure(games: int) -> dict[str, float]:
    """Return the `seconds` and peak `megabytes` of preparing that many games. Imports take only memory."""
    with tempfile.TemporaryDirectory() as folder:
        _write_games(Path(folder), games).save(Path(folder))
        output = subprocess.check_output([sys.executable, "-m", "benchmarks.scaling", folder])
    return dict(json.loads(output))


def _write_games(folder: Path, games: int) -> Source:
    """Write the three files of games, in the format of the GuessWhat?! download."""
    rng = random.Random(0)
    # Games are put together from pools of JSON text, which is quick. The pools are far larger than gzip's
    # window, so the files are no easier to read.
    scenes = [_random_objects(rng) for _ in range(2000)]
    turns = _random_turns(rng, 50_000)

    files = {}
    for split_number, (split, count) in enumerate(split_sizes(games).items()):
        name = f"guesswhat.{split}.jsonl.gz"
        files[split] = {"name": name, "sha256": "", "games": count}
        first_id = split_number * games  # so that no two splits share a game or a picture
        with gzip.open(folder / name, "wt", compresslevel=1) as file:
            for number in range(count):
                picture = first_id + int(number / GAMES_PER_PICTURE)
                file_name = f"COCO_train2014_{picture:012}.jpg"
                image = json.dumps({"id": picture, "file_name": file_name, "width": 640, "height": 480})
                questions = 1 + int(rng.expovariate(1 / 4.8))  # 5.3 on average
                dialogue = ", ".join(rng.choices(turns, k=questions))
                status = "success" if rng.random() < SUCCESS_RATE else "failure"
                file.write(
                    f'{{"id": {first_id + number}, "status": "{status}", "object_id": 0, '
                    f'"image": {image}, "objects": {rng.choice(scenes)}, "qas": [{dialogue}]}}\n'
                )
    return Source("guesswhat", str(folder), files)


def _random_objects(rng: random.Random) -> str:
    """Return one picture's objects as JSON: 8.6 on average, each with its box and its outline."""

    def coordinates(count: int) -> list[float]:
        return [round(rng.uniform(1, 300), 2) for _ in range(count)]

    objects = []
    for number in range(int(rng.triangular(3, 21, 3.3))):
        category = rng.randint(1, 80)
        objects.append(
            {
                "id": number,
                "category": f"kind {category}",
                "category_id": category,
                "bbox": coordinates(4),
                "area": 1000.5,
                "segment": [coordinates(2 * rng.randint(8, 60))],
            }
        )
    return json.dumps(objects)


def _random_turns(rng: random.Random, count: int) -> list[str]:
    """Return questions with their answers as JSON. They have 5.6 tokens on average, drawn by Zipf's law."""
    words = [f"w{number}" for number in range(WORDS)]
    cumulative_frequencies = list(accumulate(1 / rank for rank in range(1, WORDS + 1)))
    turns = []
    for _ in range(count):
        length = rng.choice((3, 3, 4, 4, 4, 5, 9))
        question = " ".join(rng.choices(words, cum_weights=cumulative_frequencies, k=length)) + "?"
        turns.append(json.dumps({"id": 1, "question": question, "answer": rng.choice(("Yes", "No"))}))
    return turns


def _time_prepare(folder: Path) -> dict[str, float]:
    source = Source.load(folder)
    began = time.perf_counter()
    prepare(source, DataSettings(), folder)
    seconds = time.perf_counter() - began
    # Linux's peak for this program alone. getrusage would count the parent's memory from before the exec.
    [peak_kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"seconds": seconds, "megabytes": int(peak_kilobytes) / 1024}


if __name__ == "__main__":
    print(json.dumps(_time_prepare(Path(sys.argv[1]))))
