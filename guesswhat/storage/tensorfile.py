"""Write and read named tensors in safetensors files. Models, image features and checkpoints all use this.

Each file also has a JSON header. It names the `kind` of file and its format version, as formats.py describes,
and holds whatever else the caller passes, such as a model's settings.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.formats import replacing, strip_version_fields, version_fields

# The whole header is stored as one JSON string, under this name in safetensors' metadata. The library writes
# several entries in no fixed order, so the same content would give files with different hashes.
_HEADER_ENTRY = "guesswhat"


def write_tensors(path: Path, kind: str, tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
    """Write the tensors and the header. The write is atomic, so the file appears whole or not at all."""
    metadata = {_HEADER_ENTRY: json.dumps(version_fields(kind) | dict(header))}
    cpu_tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(cpu_tensors, metadata))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors, on the CPU, and the header."""
    with _opened(path, kind) as (file, header):
        names = file.keys()
        tensors = {name: file.get_tensor(name) for name in names}
    return tensors, header


def read_header(path: Path, kind: str) -> dict[str, Any]:
    """Return the header without reading any tensor."""
    with _opened(path, kind) as (_, header):
        return header


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield the open file and its checked header. A failure to read becomes an error that names the file."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            # Another program's file lacks our entry. The default "null" is then parsed as None, which
            # `strip_version_fields` refuses with the message that this is not a guesswhat file.
            header = json.loads(metadata.get(_HEADER_ENTRY, "null"))
            yield file, strip_version_fields(header, kind, path)
    except (OSError, ValueError, SafetensorError) as error:
        raise GuessWhatError(f"{path}: cannot be read as a {kind} file ({error})") from error
