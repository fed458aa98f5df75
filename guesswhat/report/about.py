"""The tables under "How this was run": the data, the machine, the times, and the settings.

The templates about.md and index.html call these functions. Each returns rows of text, the headings first.
"""

import json
from collections import defaultdict
from pathlib import PurePath
from typing import Any

from guesswhat.config.settings import SUPERVISED
from guesswhat.progress import duration
from guesswhat.report.cells import Table, cell
from guesswhat.report.stored import Stored


def facts(stored: Stored) -> Table:
    """Return what a reader needs to repeat the study: its data, seeds, devices and package versions."""
    timings = [*stored.timings.values(), *stored.rl_timings.values()]
    total_seconds = sum(timing.seconds for timing in timings)
    devices = [timing.device for timing in timings]
    seeds = [str(run.seed) for run in stored.results.runs if run.method != SUPERVISED]
    versions = []
    for timing in timings:
        versions += [f"{package} {version}" for package, version in timing.versions.items()]

    rows = [["What", "This run"], ["Data", stored.data]]
    for file_name, digest in stored.summary["sha256"].items():
        rows.append([f"SHA-256 of {file_name}", digest])
    rows += [
        ["Vocabulary", f"{stored.summary['words']:,} words"],
        ["Backbone", stored.results.backbone],
        ["Seeds", ", ".join(_without_repeats(seeds))],
        ["Total compute", f"{duration(total_seconds)}, added over all jobs"],
        ["Device", "; ".join(_without_repeats(devices))],
        ["Versions", ", ".join(_without_repeats(versions))],
    ]
    return rows


def splits(stored: Stored) -> Table:
    """Return the size of the training, validation and test splits."""
    rows = [["Split", "Pictures", "Games", "Recorded questions", "Recorded wins"]]
    for name, split in stored.summary["splits"].items():
        wins = split["status"].get("success", 0)
        rows.append(
            [name, f"{split['pictures']:,}", f"{split['games']:,}", f"{split['questions']:,}", f"{wins:,}"]
        )
    return rows


def times(stored: Stored) -> Table:
    """Return the seconds that each stage of the pipeline took, added over its seeds."""
    seconds_by_stage = defaultdict(list)
    for job_name, timing in stored.timings.items():
        stage = job_name.partition("@")[0]  # the job `oracle@1` belongs to the stage `oracle`
        seconds_by_stage[stage].append(timing.seconds)
    for (method, _), timing in stored.rl_timings.items():
        seconds_by_stage[f"rl@{method}"].append(timing.seconds)

    rows = [["Stage", "Seconds"]]
    for stage, seconds in seconds_by_stage.items():
        label = f"{stage}, {len(seconds)} seeds" if len(seconds) > 1 else stage
        rows.append([label, cell(sum(seconds), digits=1)])
    return rows


def differences(stored: Stored) -> Table:
    """Return each setting of params.yaml whose value differs from that in the preset `paper`."""
    rows = [["Setting", "This run", "paper preset"]]
    for key, value, paper_value in stored.differences:
        rows.append([key, _setting_as_text(key, value), _setting_as_text(key, paper_value)])
    return rows


def _setting_as_text(key: str, value: Any) -> str:
    if key == "features.weights" and value:
        return PurePath(value).name  # a report may be published, so it shows no folder of the user's machine
    return value if isinstance(value, str) else json.dumps(value)


def _without_repeats(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(texts))
