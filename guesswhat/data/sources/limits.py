"""Limits on input, far above real data. Past them a file is refused before it can fill the memory."""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

LINE_BYTES, INSTANCES_BYTES = 8 << 20, 1 << 30
DEPTH, OBJECTS, COORDINATE = 200, 200, 10**6
FORMATS = "Only COCO annotations as JSON and games as JSON lines are read, in UTF-8, plain or gzipped"
BOM = b"\xef\xbb\xbf"

Id = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
Side = Annotated[int, msgspec.Meta(le=COORDINATE)]
Coordinate = Annotated[float, msgspec.Meta(ge=-COORDINATE, le=COORDINATE)]

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_PIECE = 1 << 20


@contextmanager
def unzipped(path: Path) -> Iterator[BufferedIOBase]:
    """Open a file that may be gzipped, whatever its name says."""
    with path.open("rb") as raw:
        yield gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw


def check_depth(content: bytes) -> None:
    if content.count(b"[") + content.count(b"{") <= DEPTH:
        return
    steps, depth = np.frombuffer(_STRING.sub(b"", content).translate(_STEPS, _NOT_BRACKETS), np.int8), 0
    for start in range(0, len(steps), _PIECE):
        depths = depth + steps[start : start + _PIECE].cumsum()
        if depths.max() > DEPTH:
            raise ValueError(f"the JSON is nested more than {DEPTH} deep")
        depth = depths[-1]
