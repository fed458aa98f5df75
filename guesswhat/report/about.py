"""What the report is of: the data, the machine, the time, and how the settings differ from the paper's."""

import json
from collections import defaultdict
from pathlib import PurePath
from typing import Any

from guesswhat.config.settings import SUPERVISED
from guesswhat.progress import duration
from guesswhat.report.cells import Table, cell
from guesswhat.report.stored import Stored


def facts(stored: Stored) -> Table:
    timings = [*stored.timings.values(), *stored.rl_timings.values()]
    versions = dict.fromkeys(f"{name} {version}" for t in timings for name, version in t.versions.items())
    seeds = dict.fromkeys(str(run.seed) for run in stored.results.runs if run.method != SUPERVISED)
    return [
        ["What", "This run"],
        ["Data", stored.data],
        *([f"SHA-256 of {name}", digest] for name, digest in stored.summary["sha256"].items()),
        ["Vocabulary", f"{stored.summary['words']:,} words"],
        ["Backbone", stored.results.backbone],
        ["Seeds", ", ".join(seeds)],
        ["Total compute", f"{duration(sum(timing.seconds for timing in timings))}, added over all jobs"],
        ["Device", "; ".join(dict.fromkeys(timing.device for timing in timings))],
        ["Versions", ", ".join(versions)],
    ]


def splits(stored: Stored) -> Table:
    rows = [["Split", "Pictures", "Games", "Recorded questions", "Recorded wins"]]
    for split, own in stored.summary["splits"].items():
        counts = (own["pictures"], own["games"], own["questions"], own["status"].get("success", 0))
        rows.append([split, *(f"{count:,}" for count in counts)])
    return rows


def times(stored: Stored) -> Table:
    jobs = defaultdict(list)
    for stage, timing in stored.timings.items():
        jobs[stage.partition("@")[0]].append(timing.seconds)
    for (method, _), timing in stored.rl_timings.items():
        jobs[f"rl@{method}"].append(timing.seconds)
    rows = (
        [f"{stage}, {len(own)} seeds" if own[1:] else stage, cell(sum(own), 1)] for stage, own in jobs.items()
    )
    return [["Stage", "Seconds"], *rows]


def differences(stored: Stored) -> Table:
    def shown(key: str, value: Any) -> str:
        if key == "features.weights" and value:
            return PurePath(value).name  # its folder is the machine's business
        return value if isinstance(value, str) else json.dumps(value)

    rows = ([key, shown(key, ours), shown(key, papers)] for key, ours, papers in stored.differences)
    return [["Setting", "This run", "paper preset"], *rows]
