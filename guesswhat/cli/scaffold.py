"""Make a project outside the checkout.

dvc.yaml names the library as `guesswhat`. In such a project that is a link to the installed package, so the
same file serves.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.paths import PACKAGE, SHIPPED
from guesswhat.config.presets import apply_preset
from guesswhat.storage.formats import replacing

_ONCE = ("params.yaml", ".dvc/config", "data/README.md", "plugins/anneal.py")
_RETIRED_SCRIPTS = (
    "common",
    "launcher",
    "ablation.py",
    "belief.py",
    "doctor.py",
    "other_oracle.py",
    "replicate.py",
)


def create_project(folder: Path, preset: str) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GuessWhatError(f"{folder}: is not an empty folder; name a new one")
    if not shutil.which("git"):
        raise GuessWhatError("git is not on PATH, and DVC needs it")
    folder.mkdir(parents=True, exist_ok=True)
    run_in(folder, "git", "init", "--quiet")
    run_in(folder, sys.executable, "-m", "dvc", "init", "--quiet")
    for name in _ONCE:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(SHIPPED / name, folder / name)
    shutil.copyfile(SHIPPED / "dvc.yaml", folder / "dvc.yaml")
    install_scripts(folder)
    apply_preset(preset, folder / "params.yaml")
    run_in(folder, "git", "add", "--all")
    # `dvc exp run` needs a commit, and git may not have been told who the user is.
    is_known = not subprocess.run(
        ["git", "var", "GIT_COMMITTER_IDENT"], cwd=folder, capture_output=True
    ).returncode
    nobody = [] if is_known else ["-c", "user.name=guesswhat", "-c", "user.email=guesswhat@localhost"]
    run_in(folder, "git", *nobody, "commit", "--quiet", "--message", f"Start from the {preset} preset")


def _add_missing_lines(target: Path, *more: bytes) -> None:
    """The user's own lines stay as they are."""
    present = target.read_bytes().splitlines() if target.exists() else []
    if missing := [
        line for line in (*(SHIPPED / target.name).read_bytes().splitlines(), *more) if line not in present
    ]:
        with replacing(target.resolve()) as scratch:
            scratch.write_bytes(b"".join(line + b"\n" for line in present + missing))


def install_scripts(folder: Path) -> None:
    """Give the project the package's stage scripts, the link to the library, and the lines to ignore."""
    if (folder / "stages/launcher").is_dir():
        run_in(
            folder / "stages", "git", "rm", "-r", "--force", "--quiet", "--ignore-unmatch", *_RETIRED_SCRIPTS
        )
    passing = shutil.ignore_patterns("__pycache__", "token")
    shutil.copytree(SHIPPED / "stages", folder / "stages", ignore=passing, dirs_exist_ok=True)
    if not (package := folder / "plugins/__init__.py").exists():  # `check` depends on this folder
        package.parent.mkdir(exist_ok=True)
        shutil.copyfile(SHIPPED / "plugins/__init__.py", package)
    (folder / "guesswhat").unlink(missing_ok=True)
    (folder / "guesswhat").symlink_to(PACKAGE, target_is_directory=True)
    _add_missing_lines(folder / ".dvcignore")
    _add_missing_lines(folder / ".gitignore", b"/guesswhat")  # the link holds a path of this machine
    run_in(folder, "git", "rm", "--cached", "--force", "--quiet", "--ignore-unmatch", "guesswhat")


def run_in(folder: Path, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise GuessWhatError(f"{folder}: `{' '.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout
