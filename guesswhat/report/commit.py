"""Find the git commit that a report is made from, so that its paragraph on the methods can name it."""

import subprocess
from typing import NamedTuple

# Only a change in these can change a result. The report's own files always differ from the last commit.
_SETTINGS_AND_CODE = ("params.yaml", "dvc.yaml", "stages", "plugins", "guesswhat")


class Commit(NamedTuple):
    hash: str
    has_changes: bool  # whether the settings or the code differ from those in the commit


def present_commit() -> Commit | None:
    """Return the working folder's commit, or None if it is in no git repository or has no commit yet."""
    head = _git("rev-parse", "--verify", "--short=12", "HEAD")
    if head.returncode != 0:
        return None
    status = _git("status", "--porcelain", "--", *_SETTINGS_AND_CODE)
    return Commit(head.stdout.strip(), has_changes=bool(status.stdout))


def _git(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *arguments], capture_output=True, text=True, check=False)
