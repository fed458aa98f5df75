"""Run the probes, and hold what they project against what the machine has.

The doctor's findings, for people and for programs.
"""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
import torch

from guesswhat.cli import probes as data_probes
from guesswhat.cli import probes as training_probes
from guesswhat.cli.probes import Cost, Setup, apart, probe_apart
from guesswhat.config.checks import check_files
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.device import describe, gpu_fault, pick_device
from guesswhat.jobs.memory import CONTEXT, Counts, gpu_bytes, jobs_that_fit
from guesswhat.progress import duration
from guesswhat.storage.keys.job import all_jobs

log = logging.getLogger(__name__)

_ON_CPU = "download", "prepare", "learn", "evaluate"


@dataclass
class Findings:
    device: str = "none"  # cpu, cuda or cuda:N
    device_name: str = ""
    gpu_memory: int = 0  # free, in bytes
    memory: int = 0
    disk: int = 0
    to_fetch: int = 0
    invented_games: bool = False
    run_bytes: int = 0  # that the largest RL run would take on a GPU, its process included
    costs: dict[str, Cost] = field(default_factory=dict)  # by stage
    problems: list[str] = field(default_factory=list)  # the run would fail

    @property
    def disk_in_project(self) -> int:
        """DVC's cache and the store each keep a copy of every output. Only running jobs have checkpoints."""
        largest = sorted((cost.checkpoints for cost in self.costs.values()), reverse=True)
        return 3 * sum(cost.disk for cost in self.costs.values()) + sum(
            largest[: max(4, os.cpu_count() or 1)]
        )


def examine_project() -> Findings:
    """Examine the project in the working folder. Nothing is written into it."""
    try:
        check_files(params := load_params())
    except GuessWhatError as error:
        return Findings(problems=str(error).splitlines())
    with tempfile.TemporaryDirectory() as scratch:
        return examine(Setup.of(params, Path(scratch)))


def examine(setup: Setup) -> Findings:
    found = Findings(memory=psutil.virtual_memory().available, disk=shutil.disk_usage(".").free)
    found.invented_games = not data_probes.has_games(setup)
    try:
        found.device, found.device_name, found.gpu_memory, fault = apart(_device, setup.device)
    except GuessWhatError as error:
        found.problems.append(str(error))
        return found
    if fault:
        found.problems.append(f"device: auto takes the CPU, because {fault}\nOr set `device: cpu` to go on")
    _probe_stages(replace(setup, device=found.device), found)
    if "prepare" in found.costs:
        found.to_fetch = data_probes.bytes_to_fetch(setup)
    if "features" in found.costs:
        add_gpu_memory(setup, found)
    found.problems += shortages(found, Path(setup.download.folder))
    return found


def _device(name: str) -> tuple[str, str, int, str | None]:
    logging.disable(logging.WARNING)  # the fault is returned instead
    device = pick_device(name)
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
    return str(device), describe(device), free, gpu_fault(0) if name == "auto" else None


def _probe_stages(setup: Setup, found: Findings) -> None:
    def probe(stages: list[str], work: Callable[..., Cost], *arguments: Any) -> bool:
        log.info("Timing %s", stages[0])
        try:
            found.costs |= dict.fromkeys(stages, probe_apart(work, setup, *arguments))
        except BrokenProcessPool:
            found.problems.append(f"{stages[0]}: its process was killed, most likely for lack of memory")
        except (GuessWhatError, OSError, RuntimeError) as error:  # torch raises the last when memory runs out
            found.problems.append(f"{stages[0]}: {error}")
        return stages[0] in found.costs

    if not (
        probe(["download"], data_probes.probe_download)
        and probe(["prepare"], data_probes.probe_prepare)
        and probe(["features"], data_probes.probe_features)
    ):
        return  # the others need these three's files
    if setup.features.objects:
        probe(["objects"], data_probes.probe_objects, found.costs["features"])
    if setup.detector_in_use:
        probe(["detect"], data_probes.probe_detect)
    if planners := [name for name, own in setup.questioners.items() if own.is_planner]:
        probe(
            [f"learn@{name}-{seed}" for name in planners for seed in setup.seeds], training_probes.probe_learn
        )
    for model in ("oracle", "guesser", "belief", "qgen"):
        stages = [f"{model}@{seed}" for seed in setup.seeds] + ["other_oracle"] * (model == "oracle")
        probe(stages, training_probes.probe_pretraining, model)
    for method in setup.methods:
        probe([f"rl@{method}-{seed}" for seed in setup.seeds], training_probes.probe_rl, method)
    probe(["evaluate"], training_probes.probe_evaluate)


def add_gpu_memory(setup: Setup, found: Findings) -> None:
    """The probes hold only some of the games, so each peak is raised to what `make` reckons with."""
    counts = Counts.of(setup.prepared, setup.vectors_path)
    for job in all_jobs(setup):
        stage = "evaluate" if job.is_scoring else job.name
        if stage in found.costs and job.kind not in _ON_CPU:
            cost = found.costs[stage]
            needed = CONTEXT + gpu_bytes(job, setup, counts)
            if job.kind == "rl":
                found.run_bytes = max(found.run_bytes, needed)
            if found.device != "cpu":
                found.costs[stage] = replace(cost, gpu_memory=max(cost.gpu_memory, needed))


def shortages(found: Findings, downloads: Path) -> list[str]:
    downloads = next(
        folder for folder in (downloads.absolute(), *downloads.absolute().parents) if folder.exists()
    )
    needs = [(f"{stage}: memory", cost.memory, found.memory) for stage, cost in found.costs.items()]
    needs += [
        (f"{stage}: GPU memory", cost.gpu_memory, found.gpu_memory) for stage, cost in found.costs.items()
    ]
    if downloads.stat().st_dev == Path().stat().st_dev:
        needs.append(("disk", found.disk_in_project + found.to_fetch, found.disk))
    else:
        needs.append(("disk", found.disk_in_project, found.disk))
        needs.append(("download.folder: disk", found.to_fetch, shutil.disk_usage(downloads).free))
    return [
        f"{what}: the run needs {gigabytes(needed)}, and {gigabytes(free)} is free"
        for what, needed, free in needs
        if needed > free
    ]


def gigabytes(count: int) -> str:
    return f"{count / 1e9:.2f} GB"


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
