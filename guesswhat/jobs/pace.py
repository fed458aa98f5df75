"""How far each job has come, and how long all will still take."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from guesswhat.config.errors import GuessWhatError
from guesswhat.jobs.entries import Entries, Entry
from guesswhat.jobs.progress import PACE
from guesswhat.storage.formats import read_json

# What an epoch, or a stage that has none, takes on the demo, in seconds. Only their ratios are used, and only
# for a stage of which no job has been timed.
_COSTS = {"qgen": 3, "guesser": 0.9, "belief": 1, "oracle": 0.6, "other_oracle": 0.6, "rl": 4}
_COSTS |= {"features": 45, "learn": 55, "questioner": 20, "score": 8, "supervised": 5, "pages": 20}
_USUAL_EPOCHS = 35  # after which validation stops a pretraining


class Pace(NamedTuple):
    done: float  # in epochs, or as a share of a job that has none
    total: float  # that is expected
    seconds: float  # of what is done


def pace_of(entry: Entry) -> Pace:
    done = seconds = 0.0
    with suppress(GuessWhatError):
        if entry.state == "done":
            seconds = read_json(entry.task.timing, "timing")["seconds"]
        elif entry.folder:
            pace = read_json(Path(entry.folder) / PACE, "pace")
            done, seconds = pace["epoch"], pace["seconds"]
    total = float(entry.epochs or 1)
    if entry.epochs and entry.task.stage != "rl":
        total = min(total, max(_USUAL_EPOCHS, done + 3))
    return Pace(total if entry.is_over else min(done, total), total, seconds)


def seconds_left(entries: Entries, paces: dict[str, Pace] | None = None, at_once: int = 1) -> float | None:
    """Project the pace of the most similar jobs over what is left, with `at_once` or more at a time."""
    costed = {
        name: own for name, own in entries.items() if own.task.stage in _COSTS and own.state != "failed"
    }
    paces = paces or {name: pace_of(entry) for name, entry in costed.items()}

    def kinds(entry: Entry) -> list[tuple[object, ...]]:
        return [entry.task[:2], entry.task[:1], ()]

    spent, costs = defaultdict[object, float](float), defaultdict[object, float](float)
    for name, entry in costed.items():
        for kind in kinds(entry) if paces[name].seconds >= 1 else ():  # or it had nothing to do
            spent[kind] += paces[name].seconds
            costs[kind] += paces[name].done * _COSTS[entry.task.stage]
    if not costs[()]:
        return None
    left = [0.0]
    for name, entry in costed.items():
        kind = next(kind for kind in kinds(entry) if costs[kind])
        left.append(
            (paces[name].total - paces[name].done) * _COSTS[entry.task.stage] * spent[kind] / costs[kind]
        )
    running = sum(entry.state == "running" for entry in entries.values())
    return max(*left, sum(left) / max(at_once, running)) or None
