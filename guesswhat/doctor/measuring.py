"""What the probes work with, what a stage costs, and how a piece of it is timed."""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil
import torch
from torch import nn

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.data.games.features import Features
from guesswhat.data.games.table import SUMMARY, VOCABULARY
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.models.common.base import Sizes
from guesswhat.runtime.processes import process_context
from guesswhat.storage.formats import read_json


@dataclass(frozen=True, kw_only=True)
class Setup(Params):
    """The project's settings, and its games prepared in a scratch folder."""

    scratch: Path

    @classmethod
    def of(cls, params: Params, scratch: Path) -> Self:
        return cls(**vars(params), scratch=scratch)

    @property
    def raw(self) -> Path:
        return self.scratch / paths.ACQUIRED.name

    @property
    def prepared(self) -> Path:
        return self.scratch / paths.GAMES.name

    @property
    def vectors_path(self) -> Path:
        return self.scratch / paths.FEATURES.name

    def count(self, split: str, what: str = "games") -> int:
        return int(read_json(self.prepared / SUMMARY, "summary")["splits"][split][what])

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.prepared / VOCABULARY)

    def games(self, split: str) -> Games:
        return Games.load(self.prepared, split, self.vocabulary())

    def vectors(self) -> Features:
        return Features.load(self.vectors_path)

    def sizes(self) -> Sizes:
        return Sizes.of(self.vocabulary(), self.vectors().size)


T = TypeVar("T")

SECONDS = 1.5  # spent on timing one thing


@dataclass(frozen=True)
class Cost:
    """A stage's needs for the whole run. Sizes are in bytes."""

    seconds: float
    epoch_seconds: float | None = None
    memory: int = 0
    gpu_memory: int = 0
    disk: int = 0  # of its outputs, each counted once
    checkpoints: int = 0  # on disk while it runs


def clock(work: Callable[[], T]) -> tuple[T, float]:
    began, result = time.perf_counter(), work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return result, time.perf_counter() - began


def pace(work: Callable[[], object], warm_up: int = 1) -> float:
    """Return the mean seconds of a call, over as many as fit in SECONDS."""
    clock(lambda: [work() for _ in range(warm_up)])

    def repeat() -> int:
        calls, end = 0, time.perf_counter() + SECONDS
        while not calls or time.perf_counter() < end:
            work()
            calls += 1
        return calls

    calls, seconds = clock(repeat)
    return seconds / calls


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def weights_bytes(*models: nn.Module) -> int:
    return sum(weights.nbytes for model in models for weights in model.parameters())


def apart(work: Callable[..., T], *arguments: Any) -> T:
    """Call `work` in a new process, as a stage is run. A crash there is no crash here."""
    with ProcessPoolExecutor(1, process_context(["guesswhat.doctor.examination"])) as pool:
        return pool.submit(work, *arguments).result()


def probe_apart(probe: Callable[..., Cost], *arguments: Any) -> Cost:
    """Return the probe's cost, with the most memory that a stage's process would hold for that work."""
    cost = apart(_with_peaks, probe, *arguments)
    # A forked process starts with few of its libraries' pages mapped, so the imports are counted here.
    return replace(cost, memory=cost.memory + psutil.Process().memory_info().rss)


def _with_peaks(probe: Callable[..., Cost], *arguments: Any) -> Cost:
    start, cost = psutil.Process().memory_info().rss, probe(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    on_gpu = torch.cuda.max_memory_reserved() if torch.cuda.is_initialized() else 0
    return replace(cost, memory=cost.memory + peak - start, gpu_memory=on_gpu)
