"""Where a stage keeps its progress. DVC deletes a stage's outputs before it runs, so this lies elsewhere."""

import hashlib
import json
import shutil
from functools import reduce
from pathlib import Path
from typing import Any

from guesswhat.formats import sha256, write_text
from guesswhat.yamlfile import read_yaml
from stages import paths

_FINISHED = "finished"


def progress_folder(stage: str, method: str = "", seed: int | None = None) -> Path:
    """Name the folder after the settings, inputs and code that dvc.yaml lists for the stage."""
    listed, params = read_yaml(paths.GRAPH)["stages"][stage], read_yaml(paths.PARAMS)
    keys = [key.replace("${item.method}", method) for key in listed["params"]]
    settings: list[Any] = [
        reduce(lambda section, name: section[name], key.split("."), params) for key in keys
    ]
    files = sorted(
        file for dep in map(Path, listed["deps"]) for file in (dep, *dep.rglob("*")) if file.is_file()
    )
    decisive = json.dumps([settings, [(file.as_posix(), sha256(file)) for file in files]], sort_keys=True)
    name = f"{stage}-{method}-{seed}" if method else stage
    return paths.PROGRESS / f"{name}-{hashlib.sha256(decisive.encode()).hexdigest()[:16]}"


def _lock() -> str:
    return sha256(paths.LOCK) if paths.LOCK.exists() else ""


def finish(folder: Path) -> None:
    """Mark the progress as used. It stays until DVC has recorded the outputs, which a kill would lose."""
    write_text(folder / _FINISHED, _lock())


def sweep() -> None:
    """Delete the progress of the stages that DVC has since recorded."""
    for mark in paths.PROGRESS.glob(f"*/{_FINISHED}"):
        if mark.read_text() != _lock():
            mark.parent.rename(mark.parent.with_suffix(".old"))  # never half there under its name
    for folder in paths.PROGRESS.glob("*.old"):
        shutil.rmtree(folder)
