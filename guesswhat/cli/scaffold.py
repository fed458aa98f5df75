"""Make a project outside the checkout, and keep it in step with the installed package.

dvc.yaml names the library's files as `guesswhat/...`. In such a project that is a link to the installed
package, so the same file serves, and an upgrade makes stale just the stages whose code it changed.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from guesswhat.config.errors import GuessWhatError
from guesswhat.presets import apply_preset

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the repository's own pipeline files; an editable install finds them in the checkout.
_FILES = _PACKAGE / "project" if (_PACKAGE / "project").is_dir() else _PACKAGE.parent
_PIPELINE = ("dvc.yaml", "stages")
_ONCE = ("params.yaml", ".gitignore", ".dvcignore", ".dvc/config", "data/README.md", "plugins/anneal.py")
# Commit 31a1c8c kept these in stages/. They have moved, and `update` removes the copies left behind.
_MOVED = ("params", "paths", "pretraining", "progress", "refetch", "resuming", "rl_run", "wiring")


def create_project(folder: Path, preset: str) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GuessWhatError(f"{folder}: is not an empty folder; name a new one")
    if not shutil.which("git"):
        raise GuessWhatError("git is not on PATH, and DVC needs it")
    folder.mkdir(parents=True, exist_ok=True)
    _run(folder, "git", "init", "--quiet")
    _run(folder, sys.executable, "-m", "dvc", "init", "--quiet")
    for name in _ONCE:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(_FILES / name, folder / name)
    _install_pipeline(folder)
    apply_preset(preset, folder / "params.yaml")
    _run(folder, "git", "add", "--all")
    # `dvc exp run` needs a commit, and git may not have been told who the user is.
    is_known = not subprocess.run(
        ["git", "var", "GIT_COMMITTER_IDENT"], cwd=folder, capture_output=True
    ).returncode
    nobody = [] if is_known else ["-c", "user.name=guesswhat", "-c", "user.email=guesswhat@localhost"]
    _run(folder, "git", *nobody, "commit", "--quiet", "--message", f"Start from the {preset} preset")


def update_project(folder: Path) -> None:
    link = folder / "guesswhat"
    if not (folder / "dvc.yaml").is_file() or (link.exists() and not link.is_symlink()):
        raise GuessWhatError(f"{folder.resolve()}: is not a project that `guesswhat init` made")
    if changed := _run(folder, "git", "status", "--porcelain", "--", *_PIPELINE):
        raise GuessWhatError(f"commit these first, so that git keeps your version:\n{changed.rstrip()}")
    _install_pipeline(folder)
    for name in _MOVED:
        (folder / "stages" / f"{name}.py").unlink(missing_ok=True)
    _add_missing_lines(_FILES / ".dvcignore", folder / ".dvcignore")


def _add_missing_lines(source: Path, target: Path) -> None:
    """The user's own lines stay as they are."""
    present = target.read_bytes().splitlines() if target.exists() else []
    if missing := [line for line in source.read_bytes().splitlines() if line not in present]:
        target.write_bytes(b"".join(line + b"\n" for line in present + missing))


def _install_pipeline(folder: Path) -> None:
    shutil.copyfile(_FILES / "dvc.yaml", folder / "dvc.yaml")
    passing = shutil.ignore_patterns("__pycache__", "token")
    shutil.copytree(_FILES / "stages", folder / "stages", ignore=passing, dirs_exist_ok=True)
    if not (package := folder / "plugins/__init__.py").exists():  # `check` depends on this folder
        package.parent.mkdir(exist_ok=True)
        shutil.copyfile(_FILES / "plugins/__init__.py", package)
    (folder / "guesswhat").unlink(missing_ok=True)
    (folder / "guesswhat").symlink_to(_PACKAGE, target_is_directory=True)


def _run(folder: Path, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise GuessWhatError(f"{folder}: `{' '.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout
