"""Fetch one file: with a progress bar, resuming where it broke off, and checked before it gets its name."""

import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import requests
import urllib3
from tqdm import tqdm

from guesswhat.errors import GuessWhatError

ATTEMPTS = 4  # in a row that bring no new byte
PAUSE, TIMEOUT = 1.0, 30.0  # seconds


def fetch(url: str, path: Path, check: Callable[[Path], object], progress: bool = True) -> None:
    """Download `url` to `path`, unless it is there. `check` raises GuessWhatError on a bad file."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(path.name + ".part")
    by_hand = f"Run again, change the address under `download`, or put the file at {path} by hand"
    failures, most = 0, _size(part)
    while True:
        try:
            _continue(url, part, progress)
            break
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            failures, most = (0 if _size(part) > most else failures + 1), max(most, _size(part))
            if failures == ATTEMPTS or _is_final(error):
                raise GuessWhatError(f"{url}: {error}. {by_hand}") from error
            time.sleep(PAUSE * 2**failures)
    try:
        check(part)
    except GuessWhatError as error:
        part.unlink()  # resuming would only add to the wrong bytes
        raise GuessWhatError(f"{url} sent a bad file: {error}. {by_hand}") from error
    part.replace(path)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _is_final(error: Exception) -> bool:
    if not isinstance(error, requests.HTTPError) or error.response is None:
        return False
    return error.response.status_code < 500 and error.response.status_code != HTTPStatus.TOO_MANY_REQUESTS


def _continue(url: str, part: Path, progress: bool) -> None:
    have = _size(part)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left to fetch; the check decides whether it is right
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            have = 0  # the server sends the whole file
        length = response.headers.get("Content-Length", "")
        bar = tqdm(
            desc=part.stem,
            initial=have,
            total=have + int(length) if length.isdigit() else None,
            unit="B",
            unit_scale=True,
            mininterval=1,
            disable=not progress,
        )
        with bar, part.open("ab" if have else "wb") as file:
            # Undecoded, so that the size on disk is the offset to resume from.
            for chunk in response.raw.stream(1 << 16, decode_content=False):
                bar.update(file.write(chunk))
