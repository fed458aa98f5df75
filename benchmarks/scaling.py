"""Time and peak memory of `prepare` and `evaluate`, on invented games of the real dataset's size."""

import gzip
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

from guesswhat.data.prepare import prepare
from guesswhat.data.records import split_sizes
from guesswhat.data.source import Source
from guesswhat.settings import DataSettings

REAL_GAMES = 155_000


def write_games(folder: Path, games: int) -> Source:
    """Write layout A: 2.3 games a picture, 8.6 objects with their outlines, 5.3 questions of 5.6 words."""
    rng, words = random.Random(0), [f"w{n}" for n in range(6000)]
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
        question = " ".join(rng.choices(words, cum_weights=zipf, k=rng.choice((3, 4, 4, 5, 7)))) + "?"
        return json.dumps({"id": 1, "question": question, "answer": rng.choice(("Yes", "No"))})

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
                file.write(
                    f'{{"id": {offset * games + game}, "status": "success", "object_id": 0, '
                    f'"image": {json.dumps(image)}, "objects": {rng.choice(scenes)}, "qas": [{qas}]}}\n'
                )
    return Source("guesswhat", str(folder), files)


def _prepare(source: Source) -> Callable[[], object]:
    return lambda: prepare(source, DataSettings(), Path(source.folder))


def _features(source: Source) -> Callable[[], object]:
    import torch

    from guesswhat.data.features import Features
    from guesswhat.data.table import read_pictures

    ids = torch.tensor([picture.id for picture in read_pictures(Path(source.folder))])
    return lambda: Features(ids, torch.randn(len(ids), 1000), {}).save(Path(source.folder) / "features")


def _evaluate(source: Source) -> Callable[[], object]:
    """One agent, an eighth as wide as the paper's, so that the games and not the weights fill the memory."""
    from benchmarks.workload import RULES, Workload
    from guesswhat.data.features import Features
    from guesswhat.data.table import VOCABULARY
    from guesswhat.data.vocabulary import Vocabulary
    from guesswhat.evaluation import Evaluator
    from guesswhat.models.base import Sizes

    folder, work = Path(source.folder), Workload(shrink=8)
    known = Vocabulary.load(folder / VOCABULARY)
    vocabulary = Vocabulary(known.words[: work.sizes.words], known.categories)
    work.sizes = Sizes.of(vocabulary, features=1000)

    def evaluate() -> None:
        evaluator = Evaluator(folder, vocabulary, Features.load(folder / "features"), RULES, work.device)
        players = work.players()
        evaluator.score(players, "agent", 0, folder)
        evaluator.score_models(players)

    return evaluate


_JOBS = {"prepare": _prepare, "features": _features, "evaluate": _evaluate}


def _run(job: str, folder: str) -> dict[str, float]:
    work, began = _JOBS[job](Source.load(Path(folder))), time.perf_counter()
    work()
    took = time.perf_counter() - began
    # Linux's figure for this program alone; getrusage would count the parent's memory from before the exec.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return {"s": took, "mb": int(peak) / 1024}


def measure(games: int) -> dict[str, dict[str, float]]:
    """Run each stage's work in a process of its own. Imports count toward the memory, not the time."""
    with tempfile.TemporaryDirectory() as folder:
        write_games(Path(folder), games).save(Path(folder))
        command = [sys.executable, "-m", "benchmarks.scaling"]
        results = {job: json.loads(subprocess.check_output([*command, job, folder])) for job in _JOBS}
    return {job: results[job] for job in ("prepare", "evaluate")}


if __name__ == "__main__":
    print(json.dumps(_run(*sys.argv[1:])))
