"""Put the board into words: what is done, running, failed and waiting, and the time left."""

import textwrap
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import get_args

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.runtime.countdown import duration
from guesswhat.storage.formats import read_json
from stages.common.progress import PACE
from stages.common.tasks import SCORE, Task
from stages.launcher.board import Board, Entry, State


def summary(board: Board) -> str:
    counts = ", ".join(f"{len(tasks)} {state}" for state, tasks in _by_state(board).items())
    left = seconds_left(board)
    return counts + (f"; about {duration(left)} left for the RL runs" if left else "")


def overview(board: Board) -> str:
    lines = [summary(board)]
    for state, tasks in _by_state(board).items():
        if state in ("running", "failed"):
            rows = [_detail(task, board[task]) for task in tasks]
        else:
            rows = textwrap.wrap(", ".join(_grouped(tasks)), 70, break_on_hyphens=False)
        lines += [f"{'' if number else state:<9}{row}" for number, row in enumerate(rows)]
    return "\n".join(lines)


def failure(task: Task, entry: Entry) -> str:
    return entry.failure if entry.failure.startswith(task.name) else f"{task.name}: {entry.failure}"


def _by_state(board: Board) -> dict[State, list[Task]]:
    """Scoring is a part of `evaluate`, and is named only while it runs alone, or if it fails."""
    shown = [
        task for task, entry in board.items() if task.stage != SCORE or entry.state in ("running", "failed")
    ]
    return {state: [task for task in shown if board[task].state == state] for state in get_args(State)}


def _grouped(tasks: list[Task]) -> list[str]:
    groups = defaultdict(list)
    for task in tasks:
        groups[task.stage, task.method].append(task)
    return [
        own[0].name if len(own) == 1 else f"{stage}{method and '@'}{method} x{len(own)}"
        for (stage, method), own in groups.items()
    ]


def _detail(task: Task, entry: Entry) -> str:
    if entry.failure:
        return failure(task, entry)
    epoch, _ = _pace(entry)
    of, job = f" of {entry.epochs}" if entry.epochs else "", f" (job {entry.job})" if entry.job else ""
    return task.name + job + (f", after epoch {epoch}{of}" if epoch else "")


def _pace(entry: Entry) -> tuple[int, float]:
    """Return the epochs that are done, and their seconds."""
    with suppress(GuessWhatError):
        if entry.folder:
            pace = read_json(Path(entry.folder) / PACE, "pace")
            return pace["epoch"], pace["seconds"]
    return 0, 0.0


def seconds_left(board: Board) -> float | None:
    """Project each method's time for an epoch over the runs that are left, as many at once as tasks now."""
    runs = {task: entry for task, entry in board.items() if task.stage == "rl" and entry.state != "failed"}
    an_epoch, epochs_left = defaultdict(list), {}
    for task, entry in runs.items():
        if entry.state == "done":
            with suppress(GuessWhatError):
                seconds = read_json(paths.run_timing(task.method, task.seed), "timing")["seconds"]
                an_epoch[task.method].append(seconds / entry.epochs)
        else:
            epoch, seconds = _pace(entry)
            epochs_left[task] = entry.epochs - epoch
            an_epoch[task.method] += [seconds / epoch] if epoch else []
    if not epochs_left or not (known := [seconds for own in an_epoch.values() for seconds in own]):
        return None
    left = [epochs * fmean(an_epoch[task.method] or known) for task, epochs in epochs_left.items()]
    return max(*left, sum(left) / max(1, sum(entry.state == "running" for entry in board.values())))
