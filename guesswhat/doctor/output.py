"""The doctor's findings, for people and for programs."""

from typing import Any

import pandas as pd

from guesswhat.doctor.examination import Findings, gigabytes
from guesswhat.jobs.memory import CONTEXT, jobs_that_fit
from guesswhat.runtime.countdown import duration


def as_json(found: Findings) -> dict[str, Any]:
    def by_stage(name: str) -> dict[str, float]:
        values = {stage: getattr(cost, name) for stage, cost in found.costs.items()}
        return {stage: round(value, 2) for stage, value in values.items() if value is not None}

    return {
        "ok": not found.problems,
        "problems": found.problems,
        "device": found.device,
        "device_name": found.device_name,
        "invented_games": found.invented_games,
        "estimated_seconds": by_stage("seconds"),
        "estimated_epoch_seconds": by_stage("epoch_seconds"),
        "estimated_memory_bytes": by_stage("memory"),
        "estimated_gpu_memory_bytes": by_stage("gpu_memory"),
        "gpu_bytes_a_run": found.run_bytes,
        "estimated_disk_bytes": by_stage("disk"),
        "download_bytes": found.to_fetch,
        "total": _total(found),
        "free": {
            "memory_bytes": found.memory,
            "gpu_memory_bytes": found.gpu_memory,
            "disk_bytes": found.disk,
        },
    }


def _total(found: Findings) -> dict[str, Any]:
    costs = found.costs.values()
    return {
        "seconds": round(sum(cost.seconds for cost in costs), 2),
        "memory_bytes": max((cost.memory for cost in costs), default=0),
        "gpu_memory_bytes": max((cost.gpu_memory for cost in costs), default=0),
        "disk_bytes": found.disk_in_project + found.to_fetch,
    }


def as_text(found: Findings) -> str:
    verdict = [f"Problem: {problem}" for problem in found.problems] or ["No problem found."]
    return "\n".join([*(_estimates(found) if found.costs else []), *verdict])


def _estimates(found: Findings) -> list[str]:
    total = _total(found)
    rows = {
        stage: [duration(cost.seconds), duration(cost.epoch_seconds) if cost.epoch_seconds else ""]
        + [gigabytes(size) for size in (cost.memory, cost.gpu_memory, cost.disk)]
        for stage, cost in found.costs.items()
    }
    sizes = (total[f"{name}_bytes"] for name in ("memory", "gpu_memory", "disk"))
    rows["the whole run"] = [duration(total["seconds"]), "", *map(gigabytes, sizes)]
    rows["free here"] = ["", "", *map(gigabytes, (found.memory, found.gpu_memory, found.disk))]
    table = pd.DataFrame.from_dict(
        rows, "index", columns=["Time", "An epoch", "Memory", "GPU memory", "Disk"]
    )
    notes = [
        "Times are for all the epochs, so early stopping can shorten pretraining.",
        "`evaluate` stands for the scoring of all agents. The report and the export take seconds.",
        "The whole run's disk includes DVC's cache, the store, checkpoints and downloads.",
    ]
    if found.to_fetch:
        notes.append(f"About {gigabytes(found.to_fetch)} is yet to be downloaded; that time is not included.")
    if found.invented_games:
        notes.append("The games are not here yet, so invented ones of the real set's size were timed.")
    if found.run_bytes:
        runs = jobs_that_fit(found.run_bytes - CONTEXT, found.gpu_memory)
        here = "" if found.device == "cpu" else f", so this card takes {runs} at once"
        notes.append(f"On a GPU, one RL run needs about {gigabytes(found.run_bytes)}{here}.")
    if found.device == "cpu":
        table = table.drop(columns="GPU memory")
        if total["seconds"] > 86_400:
            notes.append("This run is too long for a CPU. Use a GPU, or `guesswhat preset mini`.")
    return [f"Device: {found.device_name}", "", table.to_string(col_space=10), "", *notes]
