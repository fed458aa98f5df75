"""A plug-in that holds a run still in its last epoch, so that a test can act at a known moment.

The run of the entry NAME pauses while the file data/pause/NAME exists, and writes its process id into that
file.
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
        # 0.7 lies in the last of three epochs. A flag that holds a process id has paused a run already.
        if self.progress > 0.7 and self.flag.exists() and not self.flag.read_text():
            self.flag.write_text(str(os.getpid()))
            while self.flag.exists():
                time.sleep(0.1)
"""


def pausing(project, *names):
    """Write the plug-in into the project, and return entries of `methods` with these names that use it."""
    (project.folder / "plugins/pausing.py").write_text(SOURCE)
    return {name: {"schedule": "plugins.pausing:Pausing", "name": name} for name in names}


def pause(project, name):
    """Make the next run of this entry pause. Return a function that waits for that, and returns its pid."""
    flag = project.folder / "data/pause" / name
    flag.parent.mkdir(parents=True, exist_ok=True)
    flag.write_text("")
    return lambda: int(until(flag.read_text))


def go_on(project, name):
    """Let the paused run of this entry finish."""
    (project.folder / "data/pause" / name).unlink()
