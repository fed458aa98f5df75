"""Copies of the project to measure in: of the working tree, and of the first release."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

ROOT, RELEASE = Path(__file__).parents[1], "31a1c8c"


def environment(folder: Path) -> dict[str, str]:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path, "DVC_SITE_CACHE_DIR": str(folder / ".dvc/tmp/site")}


def run(folder: Path, command: str) -> float:
    """Run a shell command there, add its output to `folder`.log, and return its seconds."""
    began = time.perf_counter()
    with folder.with_suffix(".log").open("a") as log:
        subprocess.run(
            command, shell=True, cwd=folder, env=environment(folder), stdout=log, stderr=log, check=True
        )
    return time.perf_counter() - began


def checkout(folder: Path, commit: str | None = None) -> Path:
    """Make a git repository with this commit's files, or with those of the working tree."""
    folder.mkdir(parents=True)
    if commit:
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    else:
        listed = subprocess.check_output(
            ["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True
        )
        for name in (name for name in listed.splitlines() if (ROOT / name).is_file()):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run(folder, "git init --quiet")
    return folder


def copy_of(project: Path, name: str, changes: dict[str, Any]) -> Path:
    """Copy a project with all its results, and set some keys of its params.yaml."""
    folder = Path(shutil.copytree(project, project.with_name(name), ignore=shutil.ignore_patterns("site")))
    content = (yaml := YAML()).load(folder / "params.yaml")
    for key, value in changes.items():
        section, _, own = key.rpartition(".")
        (content[section] if section else content)[own] = value
    yaml.dump(content, folder / "params.yaml")
    return folder
