"""The record of what a result was made from."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from guesswhat.config import paths
from guesswhat.storage.digests import ORIGIN
from guesswhat.storage.formats import read_json, write_json

OF_REPORT = paths.REPORTS / ORIGIN
_NO_SCORE = "method", "report", "data.label"  # they choose and word what is shown


@dataclass(frozen=True)
class Origin:
    stage: str
    results_version: int
    settings: dict[str, Any]  # by key of params.yaml, as the file has them
    plugins: dict[str, str]  # the SHA-256 of each file
    inputs: dict[str, str]  # the digest of each file or folder
    outputs: dict[str, str] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        write_json(path, "origin", asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_json(path, "origin"))

    def differences(self, now: "Origin") -> list[str]:
        """Name all that is otherwise `now`."""
        found = [f"the stage ({self.stage})"] * (self.stage != now.stage)
        found += ["the version of its results"] * (self.results_version != now.results_version)
        for part in ("settings", "plugins", "inputs", "outputs"):
            found += differing(getattr(self, part), getattr(now, part))
        return found

    def other_settings(self, params: Mapping[str, Any]) -> list[str]:
        """Name the keys that can change a score, and have another value in this content of params.yaml."""
        keys = differing(self.settings, {key: value_of(params, key) for key in self.settings})
        return [key for key in keys if key not in _NO_SCORE and key.partition(".")[0] not in _NO_SCORE]


def value_of(params: Any, key: str) -> Any:
    for name in key.split("."):
        params = params.get(name) if isinstance(params, Mapping) else None
    return params


def differing(then: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    for key in {**then, **now}:
        if isinstance(then.get(key), Mapping) and isinstance(now.get(key), Mapping):
            yield from (f"{key}.{inner}" for inner in differing(then[key], now[key]))
        elif (key in then, then.get(key)) != (key in now, now.get(key)):
            yield key
