"""The estimate of the time left, and how durations are shown."""

from guesswhat.progress import Countdown, duration


def test_the_time_left_follows_the_pace_of_this_process(monkeypatch):
    monkeypatch.setattr("time.perf_counter", iter([100, 700]).__next__)
    assert Countdown(80, done=20).left(22) == "4.8 h"  # 58 epochs of 300 s
    assert [duration(seconds) for seconds in (59.6, 600, 200_000)] == ["60 s", "10 min", "2.3 days"]
