"""DVC, asked through its commands. It alone decides what is stale, and writes its lock and cache."""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.jobs.entries import NOTES
from guesswhat.storage.formats import DiskFull

log = logging.getLogger(__name__)

_DVC, _WAIT = (sys.executable, "-m", "dvc"), "--wait-for-lock"
_NO_ROOM = "No space left on device", "Disk quota exceeded", "database or disk is full", "File too large"
_CLAIMS = Path(".dvc/tmp/rwlock")  # of the running stages on their outputs
_LOCKS = Path(".dvc/tmp/lock"), Path(".dvc/tmp/rwlock.lock")
_LOCKED = (
    "Waiting for another DVC command in this project. If there is none, one that was killed has left its "
    f"core.hardlink_lock behind: delete {' and '.join(map(str, _LOCKS))}"
)


def _environment(notes: Path | None = None) -> dict[str, str]:
    """The stages call `python`, which must be this one."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return os.environ | {"PATH": path} | ({NOTES: str(notes)} if notes else {})


def call(*arguments: str, notes: Path | None = None) -> str:
    run = partial(subprocess.run, env=_environment(notes), capture_output=True, text=True)
    if "Unable to acquire lock" in (done := run([*_DVC, *arguments])).stderr:
        log.warning(_LOCKED)
        done = run([*_DVC, _WAIT, *arguments])
    for cause in _NO_ROOM:
        if done.returncode and cause in done.stderr:
            raise DiskFull(".dvc", cause)
    if done.returncode:
        raise GuessWhatError(f"`dvc {arguments[0]}` failed: {done.stderr.strip()}")
    return done.stdout


def use_hardlink_lock() -> None:
    """Without `flock` and without this setting, DVC would wait for its own lock for ever."""
    if "core.hardlink_lock=true" not in call("config", "--list").lower().splitlines():
        raise GuessWhatError(
            f"{Path.cwd()}: this file system has no flock, which DVC locks the project with. "
            "Run `dvc config core.hardlink_lock true`, and start again"
        )
    for lock in _LOCKS:  # a plain file that DVC left before it had the setting would block it too
        with suppress(FileNotFoundError):
            if lock.stat().st_nlink == 1:
                lock.unlink()


def stale(targets: Sequence[str] = ()) -> dict[str, list[str]]:
    """Return what has changed for each stage that is stale itself. A damaged dvc.lock is replaced."""
    with suppress(FileNotFoundError):
        if not _CLAIMS.read_bytes().endswith(b"}"):  # a kill left it half written
            _CLAIMS.unlink()
    for is_first in (True, False, None):
        try:
            found = json.loads(call("status", "--json", *(["--with-deps", *targets] if targets else [])))
            break
        except GuessWhatError as error:
            if paths.LOCK.name not in str(error) or is_first is None or not paths.LOCK.exists():
                raise
        _replace_lock(from_git=is_first)
    return {name: list(dict.fromkeys(_reasons(changes))) for name, changes in found.items()}


def _replace_lock(from_git: bool) -> None:
    """DVC rewrites dvc.lock in place, so a kill can cut it. Its run cache still has every finished stage."""
    if from_git:
        log.warning(
            "dvc.lock is damaged, and is set aside in %s. Finished work is taken from DVC's cache",
            paths.LAUNCH,
        )
        paths.LOCK.replace(paths.LAUNCH / "damaged.lock")
        subprocess.run(["git", "restore", "--source=HEAD", "--", paths.LOCK], capture_output=True)
    else:
        paths.LOCK.unlink()


def _reasons(changes: list[Any]) -> Iterator[str]:
    for change in changes:
        if isinstance(change, str):
            yield "its command" if change == "changed command" else change
            continue
        for path, how in change.get("changed deps", {}).items():
            is_plugin = Path(path).parent == paths.PLUGINS
            yield from how if isinstance(how, dict) else ["a plug-in" if is_plugin else path]
        yield from ("its changed outputs" for _ in change.get("changed outs", {}))


def start_round(targets: Sequence[str], notes: Path) -> subprocess.Popen[bytes]:
    """A round records what is finished, runs the short stages, and asks for the jobs that are ready."""
    return subprocess.Popen(
        [*_DVC, _WAIT, "repro", "--quiet", "--keep-going", *targets], env=_environment(notes)
    )


def stop(process: subprocess.Popen[bytes]) -> None:
    """DVC would go on to the next stage after a Ctrl-C, so it is killed, and its stage with it."""
    with suppress(psutil.NoSuchProcess):
        for each in (psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()
