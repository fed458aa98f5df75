"""The progress bars, in a pseudo-terminal. No job really runs."""

import os
import sys

import pytest

from tests.support.imports import ROOT
from tests.support.terminal import run_in_terminal, screen_after

# Two runs of 10 epochs are under way. Then the first fails, and the second deletes its folder, as a job does
# just before it ends. A null byte on the terminal ends each scene.
SCENES = """
import os, shutil, subprocess, sys, time
from pathlib import Path
from types import SimpleNamespace

from guesswhat.jobs.bars import Bars
from guesswhat.jobs.pace import record_pace
from guesswhat.jobs.survey import JobProgress
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.recipes import Recipe

progress = {}
for method, epochs_done in (("single", 5), ("parallel", 2)):
    job = Job("rl", method, 0)
    attempt = SimpleNamespace(folder=Path(sys.argv[1], method))
    record_pace(attempt, done=epochs_done, seconds=20)
    progress[job] = JobProgress(job, Recipe({}, epochs=10), "running", attempt)

terminal = os.dup(1)
bars = Bars()
bars.show(progress)
os.write(terminal, bytes(1))

subprocess.run("echo from a child >&2", shell=True)
progress[Job("rl", "single", 0)].state = "failed"
shutil.rmtree(Path(sys.argv[1], "parallel"))
time.sleep(0.6)
bars.show(progress)
os.write(terminal, bytes(1))

print("just before the end")
bars.close()
print("after the end")
"""


def screens(folder, size):
    """Return the lines on the terminal at the end of each scene."""
    exit_code, written = run_in_terminal([sys.executable, "-c", SCENES, folder], os.environ, ROOT, size)
    assert exit_code == 0, written
    scenes = written.split("\0")
    return [screen_after("".join(scenes[:count])) for count in (1, 2, 3)]


@pytest.mark.parametrize("size", [(24, 120), (0, 0)], ids=["ordinary", "of no size"])
def test_each_running_job_has_a_bar_below_the_printed_text_until_the_end(tmp_path, size):
    both, one, closed = screens(tmp_path, size)
    names, bars, notes = zip(*(line.split("|") for line in both), strict=True)
    assert [name.strip() for name in names] == ["All", "rl@single-0", "rl@parallel-0"]
    assert [len(bar.strip()) for bar in bars[1:]] == [15, 6]  # of 30 characters
    assert [note.strip() for note in notes] == [
        "0 of 2 jobs, about 80 s left",
        "epoch 5, about 20 s left",
        "epoch 2, about 80 s left",
    ]
    assert [line.split("|")[0].strip() for line in one] == ["from a child", "All", "rl@parallel-0"]
    assert one[-1] == both[-1]
    assert closed == ["from a child", "just before the end", "after the end"]


def test_the_bars_fit_a_small_terminal(tmp_path):
    both, _, closed = screens(tmp_path, size=(3, 40))
    assert len(both) < 3
    assert max(len(line) for line in both) < 40
    assert closed == ["from a child", "just before the end", "after the end"]
