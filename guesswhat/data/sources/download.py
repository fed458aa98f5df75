"""Fetch one file from the first mirror that has it, resuming where it broke off.

It gets its name only once it has passed its check.
"""

import gzip
import logging
import re
import shutil
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from itertools import chain
from pathlib import Path

import requests
import urllib3
from tqdm import tqdm

from guesswhat.config.errors import GuessWhatError
from guesswhat.storage.formats import replacing, writing

log = logging.getLogger(__name__)

ATTEMPTS = 4  # in a row that bring no new byte
PAUSE, TIMEOUT, LONGEST_PAUSE = 1.0, 30.0, 120.0  # seconds
_PASSING = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.REQUEST_TIMEOUT)
_PAGE = re.compile(rb"\s*<(!doctype|html|head|\?xml)", re.IGNORECASE)

Check = Callable[[Path], object]
"""Raises GuessWhatError on a bad file."""


class _Failed(Exception):
    """This address is no use; another may be."""


class _Short(requests.ConnectionError):
    """The reply was whole, but held only some of the bytes that were asked for."""


def fetch(
    urls: Sequence[str], path: Path, check: Check, size: int | None = None, progress: bool = True
) -> None:
    """Download to `path`, unless it is there."""
    if path.exists():
        return
    part, faults = path.with_name(path.name + ".part"), []
    for url in urls:
        try:
            _from_mirror(url, part, check, size, progress)
        except _Failed as fault:
            faults.append(f"{url}{fault}")
            if url != urls[-1]:
                log.warning("%s. Trying the next mirror", faults[-1])
        else:
            part.replace(path)
            return
    raise GuessWhatError(
        "; ".join(faults)
        + f". Run again, change the address under `download`, or put the file at {path} by hand"
    )


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _from_mirror(url: str, part: Path, check: Check, size: int | None, progress: bool) -> None:
    had_part = _size(part) > 0
    encoded = _transfer(url, part, size, progress)
    try:
        _check(part, check, encoded)
    except GuessWhatError as error:
        part.unlink()  # resuming would only add to the wrong bytes
        if not had_part:
            raise _Failed(f" sent a bad file: {error}") from error
        _from_mirror(url, part, check, size, progress)  # the fault may have been in the old part


def _check(part: Path, check: Check, encoded: bool) -> None:
    """With `Content-Encoding: gzip`, some servers send a .gz file as it is, and others compress it again."""
    try:
        check(part)
    except GuessWhatError as error:
        if not encoded:
            raise
        with replacing(part) as scratch, gzip.open(part) as packed, scratch.open("wb") as plain:
            try:
                shutil.copyfileobj(packed, plain)
            except (gzip.BadGzipFile, EOFError, zlib.error):
                raise error from None
        check(part)


def _transfer(url: str, part: Path, size: int | None, progress: bool) -> bool:
    """Complete `part`, trying again while that can help. Return whether it came gzip-encoded."""
    failures = 0
    while True:
        had = _size(part)
        try:
            return _continue(url, part, size, progress)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            failures = 0 if _size(part) > had else failures + 1
            response = error.response if isinstance(error, requests.HTTPError) else None
            is_final = (
                response is not None and response.status_code < 500 and response.status_code not in _PASSING
            )
            if failures == ATTEMPTS or is_final or isinstance(error, requests.TooManyRedirects):
                raise _Failed(f": {error}") from error
            if failures or not isinstance(error, _Short):
                time.sleep(min(LONGEST_PAUSE, _retry_after(response, PAUSE * 2**failures)))


def _retry_after(response: requests.Response | None, otherwise: float) -> float:
    """Return the seconds that the server asks us to wait."""
    with suppress(urllib3.exceptions.InvalidHeader):
        if response is not None and (asked := response.headers.get("Retry-After")):
            return urllib3.Retry().parse_retry_after(asked)
    return otherwise


def _continue(url: str, part: Path, size: int | None, progress: bool) -> bool:
    have = _size(part)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return False  # nothing is left to fetch; the check decides whether it is right
        response.raise_for_status()
        start, total = _extent(response, have)
        encoded = "gzip" in response.headers.get("Content-Encoding", "")
        # Undecoded, so that the size on disk is the offset to resume from.
        chunks = response.raw.stream(1 << 16, decode_content=False)
        first = next(chunks, b"")
        if start == 0 and _PAGE.match(first):
            raise _Failed(" sent a web page in place of the file")
        if size and total and total != size and not encoded:
            raise _Failed(f" sent a bad file: it has {total} bytes, not {size}")
        _check_room(part, (total or size or 0) - have)
        bar = tqdm(
            desc=part.stem,
            initial=have,
            total=total,
            unit="B",
            unit_scale=True,
            mininterval=1,
            disable=not progress,
        )
        with bar, writing(part), part.open("ab", buffering=0) as file:
            for chunk in chain([first], chunks):
                # A server that ignores Range sends again what we have. It is passed over, not thrown away.
                new, start = memoryview(chunk)[max(0, have - start) :], start + len(chunk)
                bar.update(len(new))
                while new:
                    new = new[file.write(new) :]
        whole = total or (None if encoded else size)
        # A part of a file of unknown size may be its last or not. Asking again tells: past the end comes 416.
        may_go_on = not whole and response.status_code == HTTPStatus.PARTIAL_CONTENT
        if may_go_on or (whole and _size(part) < whole):
            raise _Short(f"the reply ended after {_size(part)} of {whole or 'an unknown number of'} bytes")
        return encoded


def _extent(response: requests.Response, have: int) -> tuple[int, int | None]:
    """Return the offset at which the response's body starts, and the whole file's size if it is told."""
    is_part = response.status_code == HTTPStatus.PARTIAL_CONTENT
    length = response.headers.get("Content-Length", "")
    given = re.match(r"bytes (\d+)-\d*/?(\d*)", response.headers.get("Content-Range", ""))
    if not (is_part and given):
        start = have if is_part else 0
        return start, start + int(length) if length.isdecimal() else None
    if int(given[1]) > have:
        raise _Failed(f" sent the bytes from {given[1]} when asked for those from {have}")
    return int(given[1]), int(given[2]) if given[2] else None


def _check_room(part: Path, needed: int) -> None:
    part.parent.mkdir(parents=True, exist_ok=True)
    if needed > (free := shutil.disk_usage(part.parent).free):
        raise GuessWhatError(
            f"{part.parent}: {part.stem} needs {needed:,} more bytes, and the disk has {free:,} free. "
            "Make room, or change download.folder; what has been fetched is kept"
        )
