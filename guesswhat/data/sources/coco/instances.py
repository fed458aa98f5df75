"""Read one annotation file into records, and their loosely written values into plain ones."""

import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from unicodedata import normalize

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.sources.limits import COORDINATE, FORMATS, INSTANCES_BYTES, check_depth, unzipped

Record = dict[str, Any]
Key = int | str

_LISTS = ("images", "annotations", "categories")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Tally:
    """Counts records by reason, and notes where the first of each is."""

    def __init__(self) -> None:
        self.counts, self.first = Counter[str](), dict[str, str]()

    def add(self, reason: str, place: str) -> None:
        self.counts[reason] += 1
        self.first.setdefault(reason, place)


class Instances:
    def __init__(self, path: Path, name: str) -> None:
        self.name, self._content = name, _decode(path)
        lists = self._content if isinstance(self._content, dict) else {}
        if lacking := [f"`{key}`" for key in _LISTS if not isinstance(lists.get(key), list)]:
            raise GuessWhatError(
                f"{path}: this is JSON, but not in COCO format: it has no list of {' or '.join(lacking)}. "
                "Export in COCO format"
            )

    def records(self, kind: str) -> Iterator[tuple[str, Record]]:
        """Yield each record with its place."""
        for index, record in enumerate(self._content[kind]):
            yield f"{self.name}: {kind}[{index}]", record if isinstance(record, dict) else {}


def _decode(path: Path) -> Any:
    try:
        with unzipped(path) as file:
            # Measured first, so that a file past the limit is never held in memory.
            size = file.seek(INSTANCES_BYTES + 1) if isinstance(file, gzip.GzipFile) else path.stat().st_size
            if size > INSTANCES_BYTES:
                raise ValueError(f"it is larger than {INSTANCES_BYTES:,} bytes")
            file.seek(0)
            content = file.read()
        text = content.decode("utf-8-sig")
        check_depth(content)
        del content
        return json.loads(text, object_hook=_without_outline)  # unlike msgspec, it reads NaN and Infinity
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GuessWhatError(f"{path}, line {line}: this is not UTF-8 JSON. {FORMATS}") from error
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        cause = "it ends too early" if is_cut else f"it goes wrong at column {error.colno}"
        raise GuessWhatError(
            f"{path}, line {error.lineno}: this is not UTF-8 JSON: {cause}. {FORMATS}"
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GuessWhatError(f"{path}: the file is cut short or damaged ({error})") from error
    except (OSError, ValueError) as error:
        raise GuessWhatError(f"{path}: {getattr(error, 'strerror', error)}") from error


def _without_outline(record: Record) -> Record:
    """Outlines are most of a file. Only their kind is kept."""
    if outline := record.get("segmentation"):
        record["segmentation"] = "mask" if isinstance(outline, dict) else outline != [[]] and "polygon"
    return record


def as_number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and abs(number := float(value)) <= COORDINATE:  # NaN is not
            return number
    return None


def as_text(value: Any) -> str | None:
    text = str(value) if type(value) in (str, int, float) else ""
    return text if text.strip() and not _SURROGATE.search(text) else None


def as_name(value: Any) -> str | None:
    return (text := as_text(value)) and normalize("NFC", text)


def as_key(value: Any) -> Key | None:
    """7, 7.0 and "7" are one id. Any other text is an id of its own."""
    whole = re.fullmatch(r"(-?(?:0|[1-9][0-9]{0,18}))(\.0*)?", text := as_text(value) or "")
    if whole and abs(number := int(whole[1])) < 2**63:
        return number
    return text or None
