"""Saved progress, from which work that was cut off goes on."""

import hashlib
import json
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.tensorfile import read_tensors, write_tensors

log = logging.getLogger(__name__)


class Checkpoints:
    """Named states of dicts, lists, numbers and tensors. With no folder, nothing is kept.

    The caller gives each combination of settings, inputs and code a folder of its own.
    """

    def __init__(self, folder: Path | None = None, device: torch.device | None = None) -> None:
        # Another kind of device, or another torch, has other random numbers.
        self.folder = folder and folder / f"{device.type if device else 'cpu'}-torch-{torch.__version__}"
        self.label = ""  # what the log calls the work
        self.began = time.perf_counter()
        self.resumed_seconds = 0.0  # spent on the loaded states, before this process

    @property
    def seconds(self) -> float:
        return self.resumed_seconds + time.perf_counter() - self.began

    def within(self, name: str) -> "Checkpoints":
        """Return those of one part of the work."""
        part = Checkpoints()
        part.folder, part.label = self.folder and self.folder / name, f"{self.label} {name}".strip()
        return part

    def _paths(self, name: str) -> list[Path]:
        return [self.folder / f"{name}{age}.safetensors" for age in ("", ".before")] if self.folder else []

    def save(self, name: str, state: Mapping[str, Any]) -> None:
        if not self.folder:
            return
        tensors: dict[str, Tensor] = {}
        header = {"state": _pack(state, tensors), "seconds": self.seconds}
        newest, before = self._paths(name)
        with suppress(FileNotFoundError):
            newest.replace(before)
        write_tensors(newest, "checkpoint", tensors, header | {"sha256": _digest(header, tensors)})

    def load(self, name: str) -> dict[str, Any] | None:
        """Return the newest state that is whole. A damaged one is named, and passed over."""
        for path in filter(Path.exists, self._paths(name)):
            try:
                tensors, header = read_tensors(path, "checkpoint")
                if header.pop("sha256", None) != _digest(header, tensors):
                    raise GuessWhatError(f"{path}: its checksum is wrong")
            except GuessWhatError as error:
                log.warning(
                    "%s. This checkpoint is damaged, so the work since the one before is done again", error
                )
                path.unlink()  # or the next save would put it in the place of a good one
                continue
            self.resumed_seconds = max(self.resumed_seconds, header["seconds"])
            return dict(_unpack(header["state"], tensors))
        return None


def _pack(value: Any, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, Tensor):
        tensors[name := str(len(tensors))] = value.detach().to("cpu", copy=True).contiguous()
        return {"tensor": name}
    if isinstance(value, Mapping):  # as pairs, since JSON would turn an optimiser's numeric keys into text
        return {"pairs": [[key, _pack(item, tensors)] for key, item in value.items()]}
    return [_pack(item, tensors) for item in value] if isinstance(value, list | tuple) else value


def _unpack(value: Any, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, dict) and "tensor" in value:
        return tensors[value["tensor"]].clone()  # out of the file's memory, and aligned as a fresh one is
    if isinstance(value, dict):
        return {key: _unpack(item, tensors) for key, item in value["pairs"]}
    return [_unpack(item, tensors) for item in value] if isinstance(value, list) else value


def _digest(header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(header).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()
