"""Download one file from the first mirror that has it, and resume where a transfer broke off.

The bytes are collected in a *part file*, NAME.part, which gets the real name only once it has passed the
caller's check. So a file with its real name is always complete. The work is done in four nested steps:

    fetch               tries each mirror in turn
    _fetch_from_mirror  transfers the file and checks it
    _transfer           repeats the request until the file is complete, or until that cannot help
    _request_the_rest   makes one HTTP request, for the bytes that the part file lacks
"""

import gzip
import logging
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from http import HTTPStatus
from itertools import chain
from pathlib import Path
from typing import Any

import requests
import urllib3

from guesswhat.config.errors import GuessWhatError
from guesswhat.progress import progress_bar
from guesswhat.storage.formats import replacing, reporting_full_disk

log = logging.getLogger(__name__)

ATTEMPTS = 4  # a mirror is given up after this many requests in a row that bring no new byte
PAUSE = 1.0  # seconds before a retry. The pause doubles with each request that brings no new byte
LONGEST_PAUSE = 120.0  # seconds, even if the server asks for more
TIMEOUT = 30.0  # a request fails after this many seconds without data from the server
_CHUNK_BYTES = 1 << 16
_TEMPORARY_REFUSALS = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.REQUEST_TIMEOUT)
_WEB_PAGE = re.compile(rb"\s*<(!doctype|html|head|\?xml)", re.IGNORECASE)  # such as a proxy's login page

# A function that raises GuessWhatError if the file at a path is bad. What it returns is ignored.
Check = Callable[[Path], object]


class _MirrorFailed(Exception):
    """This mirror is of no use, but another may be.

    `fetch` appends the message directly to the mirror's URL, so it starts with a space or a colon.
    """


class _ShortReply(requests.ConnectionError):
    """The reply ended without an error, but the file may not be complete yet.

    This is a kind of ConnectionError so that `_transfer` catches it, and asks for the rest.
    """


def fetch(
    urls: Sequence[str], path: Path, check: Check, size: int | None = None, progress: bool = True
) -> None:
    """Download a file to `path`, unless it is there.

    `urls` has the file's URL on each mirror. `size` is the file's number of bytes, if that is known.
    """
    if path.exists():
        return
    part = path.with_name(path.name + ".part")
    errors = []
    for url in urls:
        try:
            _fetch_from_mirror(url, part, check, size, progress)
        except _MirrorFailed as error:
            errors.append(f"{url}{error}")
            if url != urls[-1]:
                log.warning("%s. Trying the next mirror", errors[-1])
        else:
            part.replace(path)
            return
    raise GuessWhatError(
        "; ".join(errors)
        + f". Run again, change the address under `download`, or put the file at {path} by hand"
    )


def _fetch_from_mirror(url: str, part: Path, check: Check, size: int | None, progress: bool) -> None:
    """Complete the part file from one mirror, and check it."""
    was_resumed = _size_on_disk(part) > 0
    is_gzip_encoded = _transfer(url, part, size, progress)
    try:
        _check_or_decompress(part, check, is_gzip_encoded)
    except GuessWhatError as error:
        part.unlink()  # resuming would only add to the wrong bytes
        if not was_resumed:
            raise _MirrorFailed(f" sent a bad file: {error}") from error
        # The wrong bytes may date from an earlier transfer, so this mirror gets one more try, from the start.
        _fetch_from_mirror(url, part, check, size, progress)


def _check_or_decompress(part: Path, check: Check, is_gzip_encoded: bool) -> None:
    """Check the part file. If it fails and came gzip-encoded, decompress it and check it again.

    The header `Content-Encoding: gzip` is ambiguous. Some servers put it on a .gz file that they send as it
    is, and others mean that they have compressed the file once more. Only the check tells which happened.
    """
    try:
        check(part)
    except GuessWhatError as error:
        if not is_gzip_encoded:
            raise
        with replacing(part) as scratch, gzip.open(part) as packed, scratch.open("wb") as plain:
            try:
                shutil.copyfileobj(packed, plain)
            except (gzip.BadGzipFile, EOFError, zlib.error):
                raise error from None  # decompressing did not help, so report why the check failed
        check(part)


def _transfer(url: str, part: Path, size: int | None, progress: bool) -> bool:
    """Complete the part file, trying again while that can help. Return whether it came gzip-encoded."""
    failures = 0
    while True:
        size_before = _size_on_disk(part)
        try:
            return _request_the_rest(url, part, size, progress)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            made_progress = _size_on_disk(part) > size_before
            failures = 0 if made_progress else failures + 1
            if failures == ATTEMPTS or _is_permanent(error):
                raise _MirrorFailed(f": {error}") from error
            # A server that sends the file in short pieces is working well, and is asked again at once.
            if not (made_progress and isinstance(error, _ShortReply)):
                time.sleep(min(LONGEST_PAUSE, _pause_after(error, failures)))


def _is_permanent(error: Exception) -> bool:
    """Return whether asking again would bring the same error, as after a 404."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        return status < HTTPStatus.INTERNAL_SERVER_ERROR and status not in _TEMPORARY_REFUSALS
    return isinstance(error, requests.TooManyRedirects)


def _pause_after(error: Exception, failures: int) -> float:
    """Return the seconds to wait: what the server asks for, or else longer after each failure."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        retry_after = error.response.headers.get("Retry-After")
        if retry_after:
            with suppress(urllib3.exceptions.InvalidHeader):
                return urllib3.Retry().parse_retry_after(retry_after)
    return PAUSE * 2**failures


def _request_the_rest(url: str, part: Path, size: int | None, progress: bool) -> bool:
    """Ask once for the missing bytes, and append them. Return whether they came gzip-encoded."""
    on_disk = _size_on_disk(part)
    headers = {"Accept-Encoding": "identity"}  # asks the server not to compress, though some do anyway
    if on_disk:
        headers["Range"] = f"bytes={on_disk}-"
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        if on_disk and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return False  # nothing is left to fetch; the check decides whether the file is right
        response.raise_for_status()
        start, total = _start_and_total(response, on_disk)
        is_gzip_encoded = "gzip" in response.headers.get("Content-Encoding", "")

        # The body is not decoded, so that the size on disk is the offset to resume from.
        chunks = response.raw.stream(_CHUNK_BYTES, decode_content=False)
        first_chunk = next(chunks, b"")
        if start == 0 and _WEB_PAGE.match(first_chunk):
            raise _MirrorFailed(" sent a web page in place of the file")
        if size and total and total != size and not is_gzip_encoded:
            raise _MirrorFailed(f" sent a bad file: it has {total} bytes, not {size}")
        _check_disk_space(part, needed=(total or size or 0) - on_disk)
        _append(part, chain([first_chunk], chunks), start, total, progress)

        # Prefer the size that the server gave. Without it, fall back on the caller's `size`, unless the body
        # is gzip-encoded: `size` is that of the decompressed file.
        expected = total if total or is_gzip_encoded else size
        _check_complete(part, expected, is_range=response.status_code == HTTPStatus.PARTIAL_CONTENT)
        return is_gzip_encoded


def _start_and_total(response: requests.Response, on_disk: int) -> tuple[int, int | None]:
    """Return the offset at which the response's body starts, and the whole file's size if it is given."""
    is_range = response.status_code == HTTPStatus.PARTIAL_CONTENT
    # The header reads "bytes FIRST-LAST/TOTAL", where TOTAL is `*` if the server does not know it.
    content_range = re.match(r"bytes (\d+)-\d*/?(\d*)", response.headers.get("Content-Range", ""))
    if is_range and content_range:
        start = int(content_range[1])
        if start > on_disk:
            raise _MirrorFailed(f" sent the bytes from {start} when asked for those from {on_disk}")
        total = int(content_range[2]) if content_range[2] else None
        return start, total
    # Without that header, a range is assumed to start where we asked. Any other reply is the whole file.
    start = on_disk if is_range else 0
    length = response.headers.get("Content-Length", "")
    total = start + int(length) if length.isdecimal() else None
    return start, total


def _check_disk_space(part: Path, needed: int) -> None:
    """Make the part file's folder, and refuse if its disk has fewer than `needed` bytes free."""
    part.parent.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(part.parent).free
    if needed > free:
        raise GuessWhatError(
            f"{part.parent}: {part.stem} needs {needed:,} more bytes, and the disk has {free:,} free. "
            "Make room, or change download.folder; what has been fetched is kept"
        )


def _append(part: Path, chunks: Iterable[bytes], start: int, total: int | None, progress: bool) -> None:
    """Add a response's body to the part file. The body begins at the offset `start` of the whole file."""
    on_disk = _size_on_disk(part)
    # A download can take hours. So, unlike other bars, this one is shown even when the output is a log file,
    # and stays afterwards as a record of what was fetched.
    bar: Any = progress_bar(
        part.stem,
        initial=on_disk,
        total=total,
        unit="B",
        unit_scale=True,
        mininterval=1,
        disable=not progress,
        delay=0,
        leave=True,
    )
    offset = start
    with bar, reporting_full_disk(part), part.open("ab", buffering=0) as file:
        for chunk in chunks:
            # A server that ignores Range sends again what is on disk. Those bytes are skipped.
            bytes_to_skip = max(0, on_disk - offset)
            unwritten = memoryview(chunk)[bytes_to_skip:]
            offset += len(chunk)
            bar.update(len(unwritten))
            while unwritten:  # an unbuffered write may take only some of the bytes
                bytes_written = file.write(unwritten)
                unwritten = unwritten[bytes_written:]


def _check_complete(part: Path, expected: int | None, is_range: bool) -> None:
    """Raise _ShortReply if more of the file may be to come.

    If the file's size is unknown, a partial reply may or may not have reached its end. Only asking again
    tells: the server answers a request for bytes past the end with status 416, Range Not Satisfiable.
    """
    on_disk = _size_on_disk(part)
    if expected and on_disk < expected:
        raise _ShortReply(f"the reply ended after {on_disk} of {expected} bytes")
    if not expected and is_range:
        raise _ShortReply(f"the reply ended after {on_disk} of an unknown number of bytes")


def _size_on_disk(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
