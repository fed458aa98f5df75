"""Call DVC's commands, and repair the files that a killed DVC leaves damaged."""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.jobs.stage import UNDER_LAUNCHER
from guesswhat.storage.formats import DiskFull

log = logging.getLogger(__name__)

_DVC = sys.executable, "-m", "dvc"
_WAIT = "--wait-for-lock"
_NO_ROOM = "No space left on device", "Disk quota exceeded", "database or disk is full", "File too large"
_CLAIMS = Path(".dvc/tmp/rwlock")  # of the running stages on their outputs
_LOCKS = Path(".dvc/tmp/lock"), Path(".dvc/tmp/rwlock.lock")
_LOCKED = (
    "Waiting for another DVC command in this project. If there is none, one that was killed has left its "
    f"core.hardlink_lock behind: delete {' and '.join(map(str, _LOCKS))}"
)


def call(*arguments: str) -> str:
    run = partial(subprocess.run, capture_output=True, text=True)
    done = run([*_DVC, *arguments])
    if "Unable to acquire lock" in done.stderr:
        log.warning(_LOCKED)
        done = run([*_DVC, _WAIT, *arguments])
    for cause in _NO_ROOM:
        if done.returncode and cause in done.stderr:
            raise DiskFull(".dvc", cause)
    if done.returncode:
        raise GuessWhatError(f"`dvc {arguments[0]}` failed: {done.stderr.strip()}")
    return done.stdout


def repro(arguments: Sequence[str]) -> None:
    """Have DVC record the finished jobs, and run the stages that have none.

    DVC's run cache is left out, because the store has just decided which results belong in the workspace.
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    environment = os.environ | {"PATH": path, UNDER_LAUNCHER: "1"}  # the stages' `python` must be this one
    with psutil.Popen(
        [*_DVC, _WAIT, "repro", "--quiet", "--no-run-cache", *arguments], env=environment
    ) as dvc:
        try:
            has_failed = dvc.wait()
        except KeyboardInterrupt:  # DVC would go on to the next stage
            with suppress(psutil.NoSuchProcess):
                for process in (*dvc.children(recursive=True), dvc):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
            raise
    if has_failed:
        raise GuessWhatError("a stage failed. If no reason stands above, `dvc repro` gives it")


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


def stale(stages: Sequence[str] = ()) -> dict[str, list[Any]]:
    """Return what `dvc status` says has changed, for these stages and all before them."""
    with suppress(FileNotFoundError):
        if not _CLAIMS.read_bytes().endswith(b"}"):  # a kill left it half written
            _CLAIMS.unlink()
    command = ["status", "--json", "--with-deps", *stages] if stages else ["status", "--json"]
    try:
        return json.loads(call(*command))
    except GuessWhatError as error:
        if paths.LOCK.name not in str(error) or not paths.LOCK.exists():
            raise
    # DVC rewrites dvc.lock in place, so a kill can cut it short.
    log.warning("dvc.lock is damaged, and is set aside in %s. No finished work is lost", paths.LAUNCH)
    paths.LOCK.replace(paths.LAUNCH / "damaged.lock")
    return json.loads(call(*command))


def restore_deleted(changes: dict[str, list[Any]]) -> None:
    """Check out, from DVC's cache, the outputs that `stale` lists as deleted."""
    outputs = [
        path
        for stage in changes.values()
        for change in stage
        if isinstance(change, dict)
        for path, how in change.get("changed outs", {}).items()
        if how == "deleted" and Path(path).is_relative_to("data")
    ]
    if outputs:
        call("checkout", "--allow-missing", *outputs)
