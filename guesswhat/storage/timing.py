"""How long a stage took, and on what. Stored apart from results, which do not depend on it."""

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
    seconds: float
    device: str
    versions: dict[str, str]
    alone: bool = True  # false if the time includes the steps of other runs

    def save(self, path: Path) -> None:
        write_json(path, "timing", asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_json(path, "timing"))


@contextmanager
def timed(
    path: Path, gpu: str | None = None, alone: bool = True, resumed: Callable[[], float] = float
) -> Iterator[None]:
    """`resumed` tells, at the end, how many seconds of the work were done before an interruption."""
    began = time.perf_counter()
    yield
    device = gpu or f"{processor()} ({os.cpu_count()} cores)"
    Timing(round(resumed() + time.perf_counter() - began, 6), device, _versions(), alone).save(path)


def processor() -> str:
    with suppress(OSError, IndexError):
        return str(re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())[0])
    return platform.processor() or platform.machine()


def _versions() -> dict[str, str]:
    versions = {"Python": platform.python_version()}
    for package in ("guesswhat", "torch", "torchvision", "timm", "dvc"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
