"""Run the probes, and hold what they project against what the machine has."""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil
import torch

from guesswhat.config.checks import check_files
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.doctor import data_probes, training_probes
from guesswhat.doctor.measuring import Cost, Setup, apart, probe_apart
from guesswhat.jobs.memory import CONTEXT, Counts, gpu_bytes
from guesswhat.keys.job import all_jobs
from guesswhat.runtime.device import describe, gpu_fault, pick_device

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
