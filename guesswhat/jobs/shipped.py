"""The pipeline that comes with the package, and whether a project's code still is that."""

import filecmp
import subprocess
from collections.abc import Collection
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the repository's own pipeline files; an editable install finds them in the checkout.
FILES = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parent
EDITED = " (edited)"  # marks the package's version in the timing of work whose code no commit has


def is_shipped(file: str) -> bool:
    return (FILES / file).is_file() and filecmp.cmp(file, FILES / file, shallow=False)


def is_edited(code: Collection[str]) -> bool:
    """`code` lists a stage's script, and its parts of the library."""
    changes = subprocess.run(
        ["git", "diff", "--name-only", "HEAD", "--", *code], cwd=PACKAGE.parent, capture_output=True
    )
    is_tracked = not changes.returncode
    return (is_tracked and bool(changes.stdout)) or not all(
        is_shipped(each) for each in code if each.startswith("stages/")
    )
