"""Make a new project for `guesswhat init`, and renew a project's scripts for `guesswhat update`.

A *project* is a git and DVC repository with copies of the package's params.yaml, dvc.yaml and `stages/`.
The stages of dvc.yaml depend on the folder `guesswhat`. In our own repository that is the library itself, and
in a user's project it is a symbolic link to the installed package, so the same dvc.yaml serves both.
"""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.paths import PACKAGE, PROJECT_TEMPLATE, RERUN_TRIGGER
from guesswhat.config.presets import apply_preset
from guesswhat.storage.formats import replacing

# A new project starts with copies of these files, beside the scripts.
_STARTING_FILES = (
    "params.yaml",
    "dvc.yaml",
    ".dvc/config",
    "data/README.md",
    "plugins/anneal.py",
    "plugins/self_critical.py",
)
# Releases before 0.2 had these in `stages/`.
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
    """Make a project in a new or empty folder, and commit it. `preset` names the settings to start from."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GuessWhatError(f"{folder}: is not an empty folder; name a new one")
    if not shutil.which("git"):
        raise GuessWhatError("git is not on PATH, and DVC needs it")
    folder.mkdir(parents=True, exist_ok=True)
    run_in(folder, ["git", "init", "--quiet"])
    run_in(folder, [sys.executable, "-m", "dvc", "init", "--quiet"])
    for name in _STARTING_FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(PROJECT_TEMPLATE / name, folder / name)
    install_scripts(folder)
    apply_preset(preset, folder / "params.yaml")
    _commit_all(folder, message=f"Start from the {preset} preset")  # `dvc exp run` needs a commit


def install_scripts(folder: Path) -> None:
    """Copy the stage scripts into the project, link it to the library, and update its two ignore files."""
    # Only a project from before release 0.2 has stages/launcher. In any later project, a script that has one
    # of the retired names is the user's own, and must stay.
    if (folder / "stages/launcher").is_dir():
        remove = ["git", "rm", "-r", "--force", "--quiet", "--ignore-unmatch", *_RETIRED_SCRIPTS]
        run_in(folder / "stages", remove)
    temporary_files = shutil.ignore_patterns("__pycache__", RERUN_TRIGGER.name)
    shutil.copytree(
        PROJECT_TEMPLATE / "stages", folder / "stages", ignore=temporary_files, dirs_exist_ok=True
    )

    plugins_init = folder / "plugins/__init__.py"
    if not plugins_init.exists():  # the stage `check` depends on this folder, so it must be there
        plugins_init.parent.mkdir(exist_ok=True)
        shutil.copyfile(PROJECT_TEMPLATE / "plugins/__init__.py", plugins_init)

    link = folder / "guesswhat"
    link.unlink(missing_ok=True)
    link.symlink_to(PACKAGE, target_is_directory=True)
    _add_missing_lines(folder / ".dvcignore")
    # The link's target is valid on this machine only. So make git ignore it, and untrack it if it is tracked.
    _add_missing_lines(folder / ".gitignore", extra_lines=[b"/guesswhat"])
    run_in(folder, ["git", "rm", "--cached", "--force", "--quiet", "--ignore-unmatch", "guesswhat"])


def run_in(folder: Path, command: Sequence[str]) -> str:
    """Run a command in this folder and return its output, or raise an error if it fails."""
    process = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if process.returncode:
        raise GuessWhatError(f"{folder}: `{' '.join(command)}` failed: {process.stderr.strip()}")
    return process.stdout


def _commit_all(folder: Path, message: str) -> None:
    """Commit every file, under a stand-in name if git has not been told who the user is."""
    run_in(folder, ["git", "add", "--all"])
    git = ["git"]
    identity = subprocess.run(["git", "var", "GIT_COMMITTER_IDENT"], cwd=folder, capture_output=True)
    if identity.returncode:
        git += ["-c", "user.name=guesswhat", "-c", "user.email=guesswhat@localhost"]
    run_in(folder, [*git, "commit", "--quiet", "--message", message])


def _add_missing_lines(target: Path, extra_lines: Sequence[bytes] = ()) -> None:
    """Bring an ignore file, such as the project's .gitignore, up to date without losing the user's lines.

    Each line of the package's own version of the file, and each extra line, is appended if `target` lacks it.
    """
    present = target.read_bytes().splitlines() if target.exists() else []
    wanted = [*(PROJECT_TEMPLATE / target.name).read_bytes().splitlines(), *extra_lines]
    missing = [line for line in wanted if line not in present]
    if missing:
        with replacing(target.resolve()) as scratch:
            scratch.write_bytes(b"".join(line + b"\n" for line in present + missing))
