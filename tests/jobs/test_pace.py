"""The estimate of the time that is left."""

from types import SimpleNamespace

import pytest

from guesswhat.jobs import status
from guesswhat.jobs.pace import seconds_left
from guesswhat.jobs.survey import JobProgress
from guesswhat.storage.formats import write_json
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.recipes import Recipe


def test_the_time_left_follows_each_methods_pace(tmp_path):
    progress = {}

    def add(job, state="waiting", epochs=10, folder=None):
        attempt = folder and SimpleNamespace(folder=folder)
        progress[job] = JobProgress(job, Recipe({}, epochs=epochs), state, attempt)

    add(Job("rl", "slow", 1))
    add(Job("rl", "broken", 0), "failed")
    assert seconds_left(progress) is None
    for method, seconds in (("slow", 400), ("fast", 40)):
        write_json(tmp_path / method / "pace.json", "pace", {"epoch": 4, "seconds": seconds})
        add(Job("rl", method, 0), "running", folder=tmp_path / method)
    add(Job("rl", "slow", 2))
    assert seconds_left(progress) == pytest.approx((1000 + 600 + 60 + 1000) / 2)
    assert status.overview(progress).splitlines()[-1] == "waiting  rl@slow x2"
    # A core that pretrains now will soon be free for RL.
    del progress[Job("rl", "fast", 0)]
    write_json(tmp_path / "pace.json", "pace", {"epoch": 10, "seconds": 50})
    add(Job("qgen", seed=1), "running", epochs=12, folder=tmp_path)
    assert seconds_left(progress) == pytest.approx((1000 + 600 + 1000 + 10) / 2)
    # A kind of job that nothing has timed yet counts too.
    add(Job("score", "slow", 0), epochs=0)
    assert 1305 < seconds_left(progress) < 1305 + 400
