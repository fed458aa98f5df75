"""Save the progress of long work, so that it can resume after an interruption.

Training saves its state after each epoch, and feature extraction after each chunk of pictures. A *state* is
any nesting of dicts, lists, numbers, strings and tensors. It is stored as one safetensors file: the tensors
in the body, and the rest as JSON in the header. No pickle is involved.
"""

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
    """Saves and loads states by name, in one folder. With no folder, nothing is saved and nothing is loaded.

    Nothing here checks that a state fits the present settings. The caller must give each combination of
    settings, inputs and code a folder of its own.
    """

    def __init__(self, folder: Path | None = None, device: torch.device | None = None) -> None:
        self.folder: Path | None = None
        if folder:
            # Another kind of device, or another version of torch, draws other random numbers, so a run could
            # not resume exactly there. Each therefore has its own subfolder.
            device_type = device.type if device else "cpu"
            self.folder = folder / f"{device_type}-torch-{torch.__version__}"
        self.label = ""  # the name of the work in log messages, such as "rl@dynamic-0"
        self.resumed_seconds = 0.0  # the time spent before an interruption, as the loaded states record it
        self._start_time = time.perf_counter()

    @property
    def seconds(self) -> float:
        """The time spent on the work so far, including the time before any interruption."""
        return self.resumed_seconds + time.perf_counter() - self._start_time

    def within(self, name: str) -> "Checkpoints":
        """Return separate checkpoints, in a subfolder, for one named part of the work."""
        part = Checkpoints()
        part.label = f"{self.label} {name}".strip()
        if self.folder:
            part.folder = self.folder / name
        return part

    def save(self, name: str, state: Mapping[str, Any]) -> None:
        """Save a state under this name. The previous state is kept too, in case the new file gets damaged."""
        if not self.folder:
            return
        tensors: dict[str, Tensor] = {}
        header = {"state": _pack(state, tensors), "seconds": self.seconds}
        newest, previous = _files(self.folder, name)
        with suppress(FileNotFoundError):
            newest.replace(previous)
        write_tensors(newest, "checkpoint", tensors, header | {"sha256": _checksum(header, tensors)})

    def load(self, name: str) -> dict[str, Any] | None:
        """Return the newest undamaged state of this name, or None if there is none."""
        if not self.folder:
            return None
        for path in _files(self.folder, name):
            if not path.exists():
                continue
            try:
                tensors, header = _read_verified(path)
            except GuessWhatError as error:
                log.warning(
                    "%s. This checkpoint is damaged, so the work since the one before is done again", error
                )
                path.unlink()  # otherwise the next save would keep it as the previous state
                continue
            self.resumed_seconds = max(self.resumed_seconds, header["seconds"])
            return dict(_unpack(header["state"], tensors))
        return None


def _files(folder: Path, name: str) -> tuple[Path, Path]:
    """Return the files of the newest state of this name, and of the previous one."""
    return folder / f"{name}.safetensors", folder / f"{name}.before.safetensors"


def _read_verified(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return a checkpoint's tensors and header. Raise an error if they do not match their checksum."""
    tensors, header = read_tensors(path, "checkpoint")
    saved_checksum = header.pop("sha256", None)
    if saved_checksum != _checksum(header, tensors):
        raise GuessWhatError(f"{path}: its checksum is wrong")
    return tensors, header


def _checksum(header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> str:
    checksum = hashlib.sha256(json.dumps(header).encode())
    for name, tensor in sorted(tensors.items()):
        checksum.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        checksum.update(tensor.numpy().tobytes())
    return checksum.hexdigest()


def _pack(value: Any, tensors: dict[str, Tensor]) -> Any:
    """Return the value in a form that JSON can hold, and move its tensors into `tensors`.

    A tensor becomes {"tensor": its name in `tensors`}, and a dict becomes {"pairs": [[key, value], ...]}.
    """
    if isinstance(value, Tensor):
        name = str(len(tensors))
        tensors[name] = value.detach().to("cpu", copy=True).contiguous()
        return {"tensor": name}
    if isinstance(value, Mapping):  # as pairs, since JSON would turn an optimiser's integer keys into strings
        return {"pairs": [[key, _pack(item, tensors)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [_pack(item, tensors) for item in value]
    return value


def _unpack(value: Any, tensors: dict[str, Tensor]) -> Any:
    """Return the value that `_pack` was given, except that its tuples have become lists."""
    if isinstance(value, dict) and "tensor" in value:
        # A loaded tensor may be a view of the file's memory, at any alignment. Its clone is an ordinary one.
        return tensors[value["tensor"]].clone()
    if isinstance(value, dict):
        return {key: _unpack(item, tensors) for key, item in value["pairs"]}
    if isinstance(value, list):
        return [_unpack(item, tensors) for item in value]
    return value
