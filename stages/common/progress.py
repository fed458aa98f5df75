"""Where a stage keeps its progress. DVC deletes a stage's outputs before it runs, so this lies elsewhere."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from guesswhat.config import paths
from guesswhat.config.yamlfile import read_yaml
from guesswhat.storage.formats import read_json, sha256, write_text

_FINISHED = "finished"


def progress_folder(stage: str, method: str = "", seed: int | None = None, also: Sequence[Path] = ()) -> Path:
    """Name the folder after the settings, inputs and code that dvc.yaml lists for the stage, and `also`."""
    listed, params = read_yaml(paths.GRAPH)["stages"][stage], read_yaml(paths.PARAMS)
    keys = [key.replace("${item.method}", method) for key in listed["params"]]
    settings: list[Any] = [
        reduce(lambda section, name: section[name], key.split("."), params) for key in keys
    ]
    deps = [Path(dep.replace("${item.method}", method)) for dep in listed["deps"]]
    # The plug-ins themselves, since they may have been edited after `check` hashed them.
    records = [read_json(dep, "plugins") for dep in deps if dep.parent == paths.PLUGINS and dep.exists()]
    deps += [Path(file) for record in records for file in record["files"]]
    files = sorted(file for dep in (*deps, *also) for file in _files_of(dep))
    decisive = json.dumps([settings, [(file.as_posix(), sha256(file)) for file in files]], sort_keys=True)
    name = f"{stage}-{method}-{seed}" if method else stage
    return paths.PROGRESS / f"{name}-{hashlib.sha256(decisive.encode()).hexdigest()[:16]}"


def _files_of(dep: Path) -> Iterator[Path]:
    """Leave out, as .dvcignore does, what Python, editors and file managers drop into a folder."""
    for file in (dep, *dep.rglob("*")):
        parts = file.relative_to(dep).parts
        is_litter = any(part.startswith(".") or part.endswith("~") or part == "__pycache__" for part in parts)
        if file.is_file() and not is_litter:
            yield file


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
