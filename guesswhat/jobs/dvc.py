"""Call DVC's commands, and repair the files that a killed DVC leaves damaged.

`guesswhat run` first runs the jobs itself (see commands.py), and keeps their results in its own *store* under
data/. It uses this module before that, to ask which stages are stale, and afterwards, to have DVC record the
results in dvc.lock.
"""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.jobs.stage import UNDER_LAUNCHER
from guesswhat.storage.formats import DiskFull

log = logging.getLogger(__name__)

_DVC = (sys.executable, "-m", "dvc")
_DISK_FULL_MESSAGES = (
    "No space left on device",
    "Disk quota exceeded",
    "database or disk is full",
    "File too large",
)
# In this JSON file DVC lists the paths that its running stages read and write.
_PATHS_IN_USE = Path(".dvc/tmp/rwlock")
_LOCK_FILES = (Path(".dvc/tmp/lock"), Path(".dvc/tmp/rwlock.lock"))


def call(*arguments: str) -> str:
    """Run a DVC command, and return what it prints. If another command holds DVC's lock, wait for that."""
    # Try without waiting first, so that the user can be told why nothing happens.
    process = subprocess.run([*_DVC, *arguments], capture_output=True, text=True)
    if "Unable to acquire lock" in process.stderr:
        log.warning(
            "Waiting for another DVC command in this project. If there is none, one that was killed has left "
            "its core.hardlink_lock behind: delete %s",
            " and ".join(str(file) for file in _LOCK_FILES),
        )
        process = subprocess.run([*_DVC, "--wait-for-lock", *arguments], capture_output=True, text=True)

    if process.returncode == 0:
        return process.stdout
    for message in _DISK_FULL_MESSAGES:
        if message in process.stderr:
            raise DiskFull(".dvc", message)
    raise GuessWhatError(f"`dvc {arguments[0]}` failed: {process.stderr.strip()}")


def repro(arguments: Sequence[str]) -> None:
    """Run `dvc repro`, which records the finished jobs, and runs the stages that have no jobs.

    DVC's run cache is turned off, because the store has just decided which results are valid.
    """
    command = [*_DVC, "--wait-for-lock", "repro", "--quiet", "--no-run-cache", *arguments]
    # The stages in dvc.yaml call `python`, which must be this interpreter.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    environment = os.environ | {"PATH": path, UNDER_LAUNCHER: "1"}
    with psutil.Popen(command, env=environment) as process:
        try:
            exit_code = process.wait()
        except KeyboardInterrupt:
            _kill_with_children(process)  # left alone, DVC would go on to the next stage
            raise
    if exit_code:
        raise GuessWhatError("a stage failed. If no reason stands above, `dvc repro` gives it")


def stale(stages: Sequence[str] = ()) -> dict[str, list[Any]]:
    """Return the changes that `dvc status` lists for each stale stage.

    Only these stages and the stages before them are looked at, or all stages if none is named.
    """
    with suppress(FileNotFoundError):
        if not _PATHS_IN_USE.read_bytes().endswith(b"}"):  # a kill has left it half written
            _PATHS_IN_USE.unlink()
    try:
        return _status(stages)
    except GuessWhatError as error:
        is_about_lock_file = paths.LOCK.name in str(error) and paths.LOCK.exists()
        if not is_about_lock_file:
            raise
    # DVC rewrites dvc.lock in place, so a kill can cut it short. The store still has every result.
    log.warning("dvc.lock is damaged, and is set aside in %s. No finished work is lost", paths.LAUNCH)
    paths.LOCK.replace(paths.LAUNCH / "damaged.lock")
    return _status(stages)


def restore_deleted(changes: dict[str, list[Any]]) -> None:
    """Check out from DVC's cache the outputs that are deleted according to `changes`, a result of `stale`."""
    deleted = []
    for changes_of_stage in changes.values():
        for change in changes_of_stage:
            # A change is either a text, or a mapping such as {"changed outs": {"data/games": "deleted"}}.
            if not isinstance(change, dict):
                continue
            for path, state in change.get("changed outs", {}).items():
                if state == "deleted" and Path(path).is_relative_to("data"):  # DVC caches no report
                    deleted.append(path)
    if deleted:
        call("checkout", "--allow-missing", *deleted)


def require_hardlink_lock() -> None:
    """Prepare DVC for a file system without `flock`, or raise an error that names the setting it needs.

    Without the setting `core.hardlink_lock`, DVC would wait for its own lock there for ever.
    """
    configuration = call("config", "--list").lower().splitlines()
    if "core.hardlink_lock=true" not in configuration:
        raise GuessWhatError(
            f"{Path.cwd()}: this file system has no flock, which DVC locks the project with. "
            "Run `dvc config core.hardlink_lock true`, and start again"
        )
    # A lock of this kind has a second hard link while it is held. A file with only one is left over from
    # before the setting was made, and would block DVC too.
    for file in _LOCK_FILES:
        with suppress(FileNotFoundError):
            if file.stat().st_nlink == 1:
                file.unlink()


def _status(stages: Sequence[str]) -> dict[str, list[Any]]:
    if stages:
        return json.loads(call("status", "--json", "--with-deps", *stages))
    return json.loads(call("status", "--json"))


def _kill_with_children(parent: psutil.Process) -> None:
    """Kill a process and all its descendants. Any of them may end by itself in the meantime."""
    with suppress(psutil.NoSuchProcess):
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
