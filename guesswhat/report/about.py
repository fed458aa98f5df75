"""The tables of the report's section "How this was run": the data, the machine, the times, and the settings.

The templates about.md and index.html call these functions. Each takes a `StoredResults` (stored.py), which
holds all that the pipeline saved of a study: its scores, a summary of its dataset, and the timing of every
job. Each returns rows of text, the headings first.
"""

import json
from collections import defaultdict
from pathlib import PurePath
from typing import Any

from guesswhat.config.settings import PAPER_METHODS, SUPERVISED
from guesswhat.progress import duration
from guesswhat.report.cells import Table, cell
from guesswhat.report.sentences import join_with_and
from guesswhat.report.stored import StoredResults


def facts(stored: StoredResults) -> Table:
    """Return what a reader needs to repeat the study: its data, seeds, devices and package versions."""
    timings = [*stored.timings.values(), *stored.rl_timings.values()]
    total_seconds = sum(timing.seconds for timing in timings)
    devices = [timing.device for timing in timings]
    # The seeds of the runs, each of which is one method with one seed. The supervised "runs" only score the
    # pretrained models that the other runs start from, so they have no seed to add.
    seeds = [str(run.seed) for run in stored.results.runs if run.method != SUPERVISED]
    versions = [f"{package} {used}" for package, used in versions_used(stored).items()]

    data_description = stored.data  # such as "the full GuessWhat?! data, human games"
    rows = [["What", "This run"], ["Data", data_description]]
    for file_name, digest in stored.summary["sha256"].items():
        rows.append([f"SHA-256 of {file_name}", digest])
    rows += [
        ["Vocabulary", f"{stored.summary['words']:,} words"],
        ["Image network", stored.results.backbone],
        ["Seeds", ", ".join(_without_repeats(seeds))],
        ["Total compute", f"{duration(total_seconds)}, added over all jobs"],
        ["Device", "; ".join(_without_repeats(devices))],
        ["Versions", ", ".join(versions)],
    ]
    return rows


def versions_used(stored: StoredResults) -> dict[str, str]:
    """Return each package's version. Jobs may have run before an upgrade, as in "0.5.0 and 0.6.0"."""
    versions = defaultdict(set)
    for timing in [*stored.timings.values(), *stored.rl_timings.values()]:
        for package, version in timing.versions.items():
            versions[package].add(version)
    return {package: join_with_and(sorted(used)) for package, used in versions.items()}


def splits(stored: StoredResults) -> Table:
    """Return the size of the training, validation and test splits.

    "Recorded" means in the dataset's own games, which people or our script played, and not the models.
    """
    rows = [["Split", "Pictures", "Games", "Recorded questions", "Recorded wins"]]
    for name, split in stored.summary["splits"].items():
        wins = split["status"].get("success", 0)  # "status" counts the games by how they ended
        rows.append(
            [name, f"{split['pictures']:,}", f"{split['games']:,}", f"{split['questions']:,}", f"{wins:,}"]
        )
    return rows


def times(stored: StoredResults) -> Table:
    """Return the seconds that each step of the pipeline took, added over the jobs of that step."""
    seconds_by_step = defaultdict(list)
    # A job's name is its kind, followed by `@` and its seed or its method and seed, if it has those:
    # `prepare`, `oracle@1`, `score@dynamic-1`. All jobs of one kind share a row.
    for job_name, timing in stored.timings.items():
        kind = job_name.partition("@")[0]
        seconds_by_step[kind].append(timing.seconds)
    # RL gets a row for each method instead. The row is named like the method's DVC stage, as in `rl@dynamic`.
    for (method, _seed), timing in stored.rl_timings.items():
        seconds_by_step[f"rl@{method}"].append(timing.seconds)

    rows = [["Stage", "Seconds"]]
    for step, seconds in seconds_by_step.items():
        label = f"{step} ({len(seconds)} jobs)" if len(seconds) > 1 else step
        rows.append([label, cell(sum(seconds), digits=1)])
    return rows


def differences(stored: StoredResults) -> Table:
    """Return each setting of params.yaml that differs from the paper's, as config/presets/ gives those."""
    rows = [["Setting", "This run", "The paper"]]
    for key, value, paper_value in stored.differences:
        rows.append([key, _setting_as_text(key, value), _papers_value(key, paper_value)])
    return rows


def _papers_value(key: str, preset_value: Any) -> str:
    """Say what the paper has for a setting, given its value in the preset `paper`.

    That preset is a whole params.yaml, so it also has values on which the paper says nothing.
    """
    section, *names = key.split(".")
    if section == "methods" and names[0] not in PAPER_METHODS:
        return "no such method"
    if section == "seeds":
        return "one run of each method"
    if preset_value is None:
        return "not set"
    return _setting_as_text(key, preset_value)


def _setting_as_text(key: str, value: Any) -> str:
    if key == "features.weights" and value:
        # This value is a path on the user's machine. A report may be published, so show only the file's name.
        return PurePath(value).name
    return value if isinstance(value, str) else json.dumps(value)


def _without_repeats(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(texts))
