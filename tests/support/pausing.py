"""A plug-in that holds a run still in its last epoch, so that a test can act at a known moment.

It pauses while the file data/pause/NAME exists, and writes its process id there.
"""

from tests.support.slurm import until

SOURCE = """
import os
import time
from pathlib import Path

from guesswhat.tempering import Single


class Pausing(Single):
    def __init__(self, name: str):
        super().__init__(1.0)
        self.flag = Path("data/pause", name)

    def observe(self, words, drawn=None):
        if self.progress > 0.7 and self.flag.exists() and not self.flag.read_text():
            self.flag.write_text(str(os.getpid()))
            while self.flag.exists():
                time.sleep(0.1)
"""


def pausing(project, *names):
    """Return entries of `methods` that use it."""
    (project.folder / "plugins/pausing.py").write_text(SOURCE)
    return {name: {"schedule": "plugins.pausing:Pausing", "name": name} for name in names}


def pause(project, name):
    """Return a function that waits for the first run of this entry to pause, and returns its process id."""
    (flag := project.folder / "data/pause" / name).parent.mkdir(parents=True, exist_ok=True)
    flag.write_text("")
    return lambda: int(until(flag.read_text))


def go_on(project, name):
    (project.folder / "data/pause" / name).unlink()
