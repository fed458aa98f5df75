"""Tensors in safetensors files, under a versioned JSON header."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.formats import replacing, stamp, unstamp


def write_tensors(path: Path, kind: str, tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
    # One metadata key: safetensors writes several in no fixed order, and the file's hash would vary.
    metadata = {"guesswhat": json.dumps(stamp(kind) | dict(header))}
    with replacing(path) as scratch:
        scratch.write_bytes(save({k: v.detach().cpu().contiguous() for k, v in tensors.items()}, metadata))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    with _opened(path, kind) as (file, header):
        return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118


def read_header(path: Path, kind: str) -> dict[str, Any]:
    with _opened(path, kind) as (_, header):
        return header


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safe_open(path, "pt") as file:
            yield file, unstamp(json.loads((file.metadata() or {}).get("guesswhat", "null")), kind, path)
    except (OSError, ValueError, SafetensorError) as error:
        raise GuessWhatError(f"{path}: cannot be read as a {kind} file ({error})") from error
