"""Time and peak memory of `prepare` and `evaluate`, on invented games of the real dataset's size."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from guesswhat.cli.probes import write_games
from guesswhat.config.settings import DataSettings
from guesswhat.data.sources.prepare import prepare
from guesswhat.data.sources.source import Source

REAL_GAMES = 155_000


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
    from guesswhat.evaluation.scoring import Evaluator
    from guesswhat.models.base import Sizes

    folder, work = Path(source.folder), Workload(shrink=8)
    known = Vocabulary.load(folder / VOCABULARY)
    vocabulary = Vocabulary(known.words[: work.sizes.words], known.categories)
    work.sizes = Sizes.of(vocabulary, features=1000)

    def evaluate() -> None:
        evaluator = Evaluator(folder, vocabulary, Features.load(folder / "features"), RULES, work.device)
        players = work.players()
        evaluator.score(players, "agent", 0, folder / "played.jsonl.gz")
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
