"""Record how long a job took, on what device, and with which versions of the packages, for the report.

A *job* is one piece of work, such as one RL run. Its timing differs from one execution to the next, so it is
stored apart from the job's result. That way, the result has the same bytes every time it is made.
"""

import os
import platform
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Self

from guesswhat.storage.formats import read_json, write_json


@dataclass
class Timing:
    """The duration of one job, and the conditions under which it ran."""

    seconds: float
    device: str  # the name of the GPU or of the CPU
    versions: dict[str, str]  # of Python and of the main packages
    alone: bool = True  # false if the job took turns with others on one GPU; `seconds` then includes theirs

    def save(self, path: Path) -> None:
        write_json(path, "timing", asdict(self))  # "timing" is the name of the file's format

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_json(path, "timing"))


@contextmanager
def timed(
    path: Path, gpu: str | None = None, alone: bool = True, earlier_seconds: Callable[[], float] | None = None
) -> Iterator[None]:
    """Time the block, and save a `Timing` at `path` if the block succeeds.

    `gpu` is the GPU's name, or None for work on the CPU. `earlier_seconds` returns the time that was spent on
    the work before an interruption. It is a function because that time is known only after the block has
    loaded its checkpoints.
    """
    start_time = time.perf_counter()
    yield
    seconds = time.perf_counter() - start_time
    if earlier_seconds is not None:
        seconds += earlier_seconds()
    device = gpu or f"{processor()} ({os.cpu_count()} cores)"
    Timing(round(seconds, 6), device, _package_versions(), alone).save(path)


def processor() -> str:
    """Return the name of the CPU. Linux gives the exact model, and other systems perhaps only its family."""
    with suppress(OSError):
        model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
        if model:
            return model.group(1)
    return platform.processor() or platform.machine()


def _package_versions() -> dict[str, str]:
    versions = {"Python": platform.python_version()}
    for package in ("guesswhat", "torch", "torchvision", "timm", "dvc"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
