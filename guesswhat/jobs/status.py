"""Put into words what is done, running, failed and waiting, what will be done again, and Table 1."""

import csv
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.jobs.entries import Entries, Entry, State
from guesswhat.jobs.pace import pace_of, seconds_left
from guesswhat.jobs.tasks import PAGES, Task, needs
from guesswhat.runtime.countdown import duration
from guesswhat.storage.results import Results, left_out_sentence


def summary(entries: Entries) -> str:
    counts = ", ".join(f"{len(own)} {state}" for state, own in _by_state(entries).items())
    left = seconds_left(entries)
    return counts + (f"; about {duration(left)} left" if left else "")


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
        if not (task.outputs or [PAGES.origin])[0].exists():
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
    found: dict[State, list[Entry]] = {state: [] for state in get_args(State)}
    for entry in entries.values():
        found["done" if entry.is_over else entry.state].append(entry)
    return found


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
    epoch = int(pace_of(entry).done) if entry.epochs else 0
    of, job = f" of {entry.epochs}" * (entry.task.stage == "rl"), f" (job {entry.job})" if entry.job else ""
    return entry.task.name + job + (f", after epoch {epoch}{of}" if epoch else "")


def table1() -> str:
    """Return the first columns of the report's Table 1, as plain text."""
    with (paths.REPORTS / "tables/table1.csv").open(newline="", encoding="utf-8") as file:
        heading, *rows = [[cell.removeprefix("'") for cell in row] for row in csv.reader(file)]
    seeds, data = (rows[-1][heading.index(name)] for name in ("Seeds", "data"))
    wanted = "Method", "Test %", "Minus ", *(("Sampled %", "Questions") if seeds == "1" else ("Beats ",))
    columns = [next(n for n, name in enumerate(heading) if name.startswith(start)) for start in wanted]
    lines = aligned([[row[n] for n in columns] for row in (heading, *rows) if row[heading.index("Test %")]])
    note = ["There is one run of each method, and single runs do not rank methods."] * (seeds == "1")
    for name, reason in Results.load(paths.EVALUATION).left_out.items():
        note.append(left_out_sentence(name, reason))
    return "\n".join([f"Table 1: game success on {data}", *lines, *note])


def aligned(rows: list[list[str]]) -> list[str]:
    """Set the first column to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in rows]
