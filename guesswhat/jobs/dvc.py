"""Call DVC's commands, and repair the files that a killed DVC leaves damaged.

`guesswhat run` (commands.py) does the training jobs itself rather than through DVC, and keeps their results
in a cache of its own under data/, the *store*. Before the jobs, it uses this module to ask DVC which stages
are stale. After them, it uses this module to have DVC record the results in dvc.lock. A *stage* is a step of
dvc.yaml. Most stages consist of *jobs*, such as one for each seed.

Despite its name, dvc.lock is only DVC's record of results. The locks that keep two DVC commands from running
at once are other files, in .dvc/tmp.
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
    # Try without waiting first. If the lock is taken, the user can then be told what we are waiting for.
    process = subprocess.run([*_DVC, *arguments], capture_output=True, text=True)
    if "Unable to acquire lock" in process.stderr:
        log.warning(
            "Waiting for another DVC command in this project. If there is none, one that was killed has left "
            "its lock behind, as can happen with the setting core.hardlink_lock: delete %s",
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
    """Run `dvc repro`, which records the finished jobs, and runs the other stages, such as the report.

    DVC's run cache is turned off, so that it cannot replace the results that the store has just provided.
    """
    command = [*_DVC, "--wait-for-lock", "repro", "--quiet", "--no-run-cache", *arguments]
    # The stages in dvc.yaml call `python`, which must be this interpreter.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    # The variable UNDER_LAUNCHER tells the stages that `guesswhat run` has started them.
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

    Only `stages` and the stages upstream of them are looked at, or all stages if `stages` is empty.
    """
    with suppress(FileNotFoundError):
        if not _PATHS_IN_USE.read_bytes().endswith(b"}"):  # a killed DVC has left the JSON half written
            _PATHS_IN_USE.unlink()
    try:
        return _status(stages)
    except GuessWhatError as error:
        is_about_dvc_lock = paths.LOCK.name in str(error) and paths.LOCK.exists()
        if not is_about_dvc_lock:
            raise
    # DVC rewrites dvc.lock in place, so killing it can truncate the file. Starting without the file is safe:
    # the store still has every result, and the next `dvc repro` records them again.
    log_folder = paths.LAUNCH
    log.warning("dvc.lock is damaged, and is set aside in %s. No finished work is lost", log_folder)
    paths.LOCK.replace(log_folder / "damaged.lock")
    return _status(stages)


def restore_deleted(changes: dict[str, list[Any]]) -> None:
    """Check out from DVC's cache each output that `changes`, as `stale` returns them, lists as deleted."""
    deleted = []
    for changes_of_stage in changes.values():
        for change in changes_of_stage:
            # A change is either a string, or a mapping such as {"changed outs": {"data/games": "deleted"}}.
            if not isinstance(change, dict):
                continue
            for path, state in change.get("changed outs", {}).items():
                # Only the outputs under data/ are in DVC's cache. The reports are not.
                if state == "deleted" and Path(path).is_relative_to("data"):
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
    # With that setting, a lock file exists only while the lock is held, and then has two hard links. A file
    # with a single link is left over from before the setting was made. It would block DVC, so delete it.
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
