"""The pieces of work that can go on from a checkpoint, and the hash of all that decides each one."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from pathlib import Path
from typing import Any, NamedTuple

from guesswhat.config import paths
from guesswhat.config.settings import SUPERVISED
from guesswhat.config.yamlfile import read_yaml
from guesswhat.storage.formats import read_json, sha256

SCORE = "score"  # one agent's share of the `evaluate` stage
REPLICATE = "replicate"


class Task(NamedTuple):
    """A stage of dvc.yaml, or the scoring of one agent."""

    stage: str
    method: str = ""
    seed: int = 0

    @property
    def name(self) -> str:
        return f"{self.stage}@{'-'.join(self.arguments)}" if self.arguments else self.stage

    @property
    def arguments(self) -> list[str]:
        """Those of its script."""
        if self.stage == REPLICATE:
            return [str(self.seed)]
        return [self.method, str(self.seed)] if self.method else []


def fingerprint(task: Task, also: Sequence[Path] = ()) -> str:
    """Hash the settings, inputs and code that dvc.yaml lists for the task, and `also`."""
    keys, deps = _listed(task)
    settings = [
        reduce(lambda section, name: section[name], key.split("."), _yaml(paths.PARAMS)) for key in keys
    ]
    # The plug-ins themselves, since they may have been edited after `check` hashed them.
    records = [read_json(dep, "plugins") for dep in deps if dep.parent == paths.PLUGINS and dep.exists()]
    deps += [Path(file) for record in records for file in record["files"]]
    files = sorted(file for dep in (*deps, *also) for file in _files_of(dep))
    decisive = json.dumps([settings, [(file.as_posix(), _sha256(file)) for file in files]], sort_keys=True)
    return hashlib.sha256(decisive.encode()).hexdigest()[:16]


def _listed(task: Task) -> tuple[list[str], list[Path]]:
    listed = _yaml(paths.GRAPH)["stages"]["evaluate" if task.stage == SCORE else task.stage]
    keys, deps = (
        [
            each.replace("${item.method}", task.method).replace("${item.seed}", str(task.seed))
            for each in listed[kind]
        ]
        for kind in ("params", "deps")
    )
    if task.stage == SCORE:  # of all the agents, only its own counts
        keys, deps = (
            [key for key in keys if key not in ("methods", "seeds")],
            [dep for dep in deps if Path(dep) not in (paths.RUNS, paths.REPLICATES)],
        )
        if task.method == SUPERVISED:
            deps.append(paths.replicate(task.seed))
        else:
            keys, deps = [*keys, f"methods.{task.method}"], [*deps, paths.run(task.method, task.seed)]
    return keys, list(map(Path, deps))


def _files_of(dep: Path) -> Iterator[Path]:
    """Leave out, as .dvcignore does, what Python, editors and file managers drop into a folder."""
    for file in (dep, *dep.rglob("*")):
        parts = file.relative_to(dep).parts
        is_litter = any(part.startswith(".") or part.endswith("~") or part == "__pycache__" for part in parts)
        if not is_litter and file.is_file():
            yield file


# Hundreds of tasks share their files. Each is read again only once it has changed.


def _sha256(file: Path) -> str:
    stat = file.stat()
    return _sha256_at(file, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@cache
def _sha256_at(file: Path, *_version: int) -> str:
    return sha256(file)


def _yaml(path: Path) -> dict[str, Any]:
    return _yaml_at(path, sha256(path))


@cache
def _yaml_at(path: Path, _digest: str) -> dict[str, Any]:
    return read_yaml(path)
