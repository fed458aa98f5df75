"""What the readers of games and of COCO annotations share: their limits, and how they open a file.

The limits lie far above real data. They are there so that a wrong or damaged file is refused with a message,
before it can fill the memory or the stack.
"""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import numpy as np

MAX_LINE_BYTES = 8 << 20  # 8 MiB, for the line that holds one game
MAX_ANNOTATION_BYTES = 1 << 30  # 1 GiB, for one file of COCO annotations after decompression
MAX_DEPTH = 200  # how deeply JSON's lists and objects may be nested
MAX_OBJECTS_IN_A_GAME = 200
MAX_COORDINATE = 10**6  # in pixels

# The end of the message about a file that cannot be parsed.
ADVICE_ON_FORMATS = (
    "Only COCO annotations as JSON and games as JSON lines are read, in UTF-8, plain or gzipped"
)

_GZIP_MAGIC = b"\x1f\x8b"  # the first two bytes of every gzip file
# A quoted string: a quote, then any run of ordinary characters or backslash escapes, and then a quote. `++`
# and `*+` repeat without ever backtracking, so even an unterminated string is matched in one pass.
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
# Each bracket changes the depth by one *step*. Read as int8, the byte 0x01 is +1, and 0xff is -1.
_BRACKETS_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
# The running sum of the steps takes eight bytes for each bracket, so it is computed in chunks of this many.
_STEPS_AT_ONCE = 1 << 20


@contextmanager
def open_decompressed(path: Path) -> Iterator[BufferedIOBase]:
    """Open a file for reading, and decompress it if it is gzipped. Its content decides, not its name."""
    with path.open("rb") as raw:
        yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP_MAGIC) else raw


def check_json_depth(content: bytes) -> None:
    """Raise ValueError if this JSON is nested too deeply.

    Call this before parsing: a parser recurses once for each level, and could overflow the stack.
    """
    # With so few opening brackets in all, the nesting cannot be too deep.
    if content.count(b"[") + content.count(b"{") <= MAX_DEPTH:
        return
    # Outside strings, each bracket is a step up or down, and the depth is the running sum of the steps.
    without_strings = _JSON_STRING.sub(b"", content)
    brackets = without_strings.translate(None, delete=_ALL_BUT_BRACKETS)
    steps = np.frombuffer(brackets.translate(_BRACKETS_AS_STEPS), np.int8)
    depth = 0
    for start in range(0, len(steps), _STEPS_AT_ONCE):
        depths = depth + steps[start : start + _STEPS_AT_ONCE].cumsum()
        if depths.max() > MAX_DEPTH:
            raise ValueError(f"the JSON is nested more than {MAX_DEPTH} deep")
        depth = depths[-1]
