"""Put into words what is done, running, failed and waiting, the time left, and what will be done again."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import get_args

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.jobs.entries import Entries, Entry, State
from guesswhat.jobs.progress import PACE
from guesswhat.jobs.tasks import Task, needs
from guesswhat.runtime.countdown import duration
from guesswhat.storage.formats import read_json


def summary(entries: Entries) -> str:
    counts = ", ".join(f"{len(own)} {state}" for state, own in _by_state(entries).items())
    left = seconds_left(entries)
    return counts + (f"; about {duration(left)} left for the RL runs" if left else "")


def overview(entries: Entries) -> str:
    lines = [summary(entries)]
    for state, own in _by_state(entries).items():
        if state in ("running", "failed"):
            rows = [_detail(entry) for entry in own]
        else:
            rows = []
            for reason in dict.fromkeys(entry.reason for entry in own):
                names = grouped(entry.task for entry in own if entry.reason == reason)
                rows += textwrap.wrap(names + (reason and f" ({reason})"), 70, break_on_hyphens=False)
        lines += [f"{'' if number else state:<9}{row}" for number, row in enumerate(rows)]
    return "\n".join(lines)


def failure(entry: Entry) -> str:
    name = entry.task.name
    return entry.failure if entry.failure.startswith(name) else f"{name}: {entry.failure}"


def plan(tasks: list[Task], stale: Mapping[str, list[str]], params: Params) -> Iterator[str]:
    """Say which finished work will be done again, and why. `tasks` are all that are not up to date."""
    by_reason, new, due = defaultdict(list), [], set(tasks)
    for task in tasks:
        if not (task.outputs or [task.origin])[0].exists():
            new.append(task)
        elif task.name in stale:
            by_reason[f"because of {', '.join(stale[task.name])}"].append(task)
        else:
            after = dict.fromkeys(other.stage for other in needs(task, params).upstream if other in due)
            by_reason[f"if the result of {' or '.join(after)} changes"].append(task)
    yield from (f"Redo {grouped(own)}, {reason}" for reason, own in by_reason.items())
    if new:
        yield f"Do {grouped(new)}"


def _by_state(entries: Entries) -> dict[State, list[Entry]]:
    return {state: [entry for entry in entries.values() if entry.state == state] for state in get_args(State)}


def grouped(tasks: Iterable[Task]) -> str:
    groups = defaultdict(list)
    for task in tasks:
        groups[task.stage, task.method].append(task)
    return ", ".join(
        own[0].name if len(own) == 1 else f"{stage}{method and '@'}{method} x{len(own)}"
        for (stage, method), own in groups.items()
    )


def _detail(entry: Entry) -> str:
    if entry.failure:
        return failure(entry)
    epoch, _ = _pace(entry)
    of, job = f" of {entry.epochs}" if entry.epochs else "", f" (job {entry.job})" if entry.job else ""
    return entry.task.name + job + (f", after epoch {epoch}{of}" if epoch else "")


def _pace(entry: Entry) -> tuple[int, float]:
    """Return the epochs that are done, and their seconds."""
    with suppress(GuessWhatError):
        if entry.folder:
            pace = read_json(Path(entry.folder) / PACE, "pace")
            return pace["epoch"], pace["seconds"]
    return 0, 0.0


def seconds_left(entries: Entries) -> float | None:
    """Project each method's time for an epoch over the runs that are left, as many at once as jobs now."""
    an_epoch, epochs_left = defaultdict(list), {}
    for entry in (entry for entry in entries.values() if entry.epochs and entry.state != "failed"):
        if entry.state == "done":
            with suppress(GuessWhatError):
                an_epoch[entry.task.method].append(
                    read_json(entry.task.timing, "timing")["seconds"] / entry.epochs
                )
        else:
            epoch, seconds = _pace(entry)
            epochs_left[entry.task] = entry.epochs - epoch
            an_epoch[entry.task.method] += [seconds / epoch] if epoch else []
    known = [seconds for own in an_epoch.values() for seconds in own]
    if not (known and any(epochs_left.values())):
        return None
    left = [epochs * fmean(an_epoch[task.method] or known) for task, epochs in epochs_left.items()]
    return max(*left, sum(left) / max(1, sum(entry.state == "running" for entry in entries.values())))
