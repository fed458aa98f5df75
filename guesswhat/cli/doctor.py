"""`guesswhat doctor`: check the device, and compare what a run needs with what this machine has.

The time, memory and disk of each long job are estimated by a *probe* (probes.py), which times a few of its
steps. The estimates are rough. Jobs that take seconds are left out. cli/commands.py calls `examine_project`,
and prints the result with `as_text` or `as_json`.
"""

import logging
import os
import resource
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import psutil
import torch

from guesswhat.cli import probes
from guesswhat.cli.probe_inputs import ProbeInputs
from guesswhat.cli.probes import Cost
from guesswhat.config.checks import check_files
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.data.records import SPLITS
from guesswhat.data.sources.source import GAME_FILE_NAMES
from guesswhat.device import describe, gpu_problem, pick_device
from guesswhat.jobs.memory import CUDA_CONTEXT_BYTES, Counts, gpu_bytes, jobs_that_fit
from guesswhat.jobs.processes import process_context
from guesswhat.progress import duration
from guesswhat.report.terminal import plain_table
from guesswhat.storage.keys.job import all_jobs

log = logging.getLogger(__name__)

Result = TypeVar("Result")

SCORING = "evaluate"  # the name of the one estimate for all the scoring jobs
_GAMES_BYTES = 150_000_000  # of the three files of recorded games, roughly
_PHOTO_BYTES = 164_000  # COCO 2014's two zips hold 123,287 photos in 20.2 GB
_DAY = 86_400  # seconds


@dataclass
class Findings:
    """What the doctor has found out. All sizes are in bytes."""

    device: str = "none"  # cpu, cuda or cuda:N
    device_name: str = ""
    free_memory: int = 0
    free_gpu_memory: int = 0
    free_disk: int = 0
    download_bytes: int = 0  # yet to be fetched
    random_games: int = 0  # how many random games stood in for the project's, if those are not prepared
    gpu_bytes_a_run: int = 0  # what the largest RL run would take of a GPU, with its process
    costs: dict[str, Cost] = field(default_factory=dict)  # by the name of the job
    problems: list[str] = field(default_factory=list)  # each would make the run fail

    @property
    def disk_in_project(self) -> int:
        """The disk that the run needs, without its downloads."""
        costs = self.costs.values()
        outputs = 3 * sum(cost.disk for cost in costs)  # in the workspace, in DVC's cache and in the store
        jobs_at_once = max(4, os.cpu_count() or 1)  # only running jobs have checkpoints
        checkpoints = sorted((cost.checkpoints for cost in costs), reverse=True)
        return outputs + sum(checkpoints[:jobs_at_once])

    @property
    def total(self) -> Cost:
        """The needs of the whole run, with one job at a time."""
        costs = self.costs.values()
        return Cost(
            seconds=sum(cost.seconds for cost in costs),
            memory=max((cost.memory for cost in costs), default=0),
            gpu_memory=max((cost.gpu_memory for cost in costs), default=0),
            disk=self.disk_in_project + self.download_bytes,
        )


def examine_project() -> Findings:
    """Examine the project in the working folder. Nothing is written into it, and nothing is downloaded."""
    findings = Findings(free_memory=psutil.virtual_memory().available, free_disk=shutil.disk_usage(".").free)
    try:
        params = load_params()
        check_files(params)
        inputs = ProbeInputs.of(params)
    except GuessWhatError as error:
        return replace(findings, problems=str(error).splitlines())
    if not inputs.is_prepared:
        findings.random_games = sum(split.games for split in inputs.splits.values())
    findings.download_bytes = bytes_to_download(inputs)

    try:
        findings = _in_new_process(partial(_examine_device, params.device, findings))
    except GuessWhatError as error:
        return replace(findings, problems=[str(error)])
    inputs = replace(inputs, params=replace(params, device=findings.device))

    sizes = _attempt("features", partial(probes.image_network_sizes, params.features), findings)
    if sizes:  # the models cannot be built without the length of the image features
        feature_size, image_network_bytes = sizes
        inputs = replace(inputs, feature_size=feature_size)
        _estimate_costs(inputs, image_network_bytes, findings)
        _add_gpu_memory(inputs, findings)
    findings.problems += shortages(findings, Path(params.download.folder))
    return findings


def bytes_to_download(inputs: ProbeInputs) -> int:
    """Return about how much the stage `download` has yet to put into `download.folder`."""
    params = inputs.params
    if not params.downloads:
        return 0
    folder = Path(params.download.folder)
    has_games = all((folder / GAME_FILE_NAMES[split][0]).exists() for split in SPLITS)
    games = 0 if has_games else _GAMES_BYTES
    if not params.reads_pictures:
        return games

    zips = 0
    for name, archive in (("train2014", params.download.train2014), ("val2014", params.download.val2014)):
        files = [*folder.glob(f"{name}.zip*"), *folder.glob(f"{name}/*")]  # zipped, in part, or unpacked
        zips += max(0, archive.bytes - sum(file.stat().st_size for file in files))
    if params.data.max_games:  # then only those games' photos are fetched, one by one
        missing_photos = max(0, inputs.pictures - len(list(folder.glob("*2014/*.jpg"))))
        return games + min(zips, missing_photos * _PHOTO_BYTES)
    return games + zips


def shortages(findings: Findings, download_folder: Path) -> list[str]:
    """Return a message for each kind of memory or disk of which the run needs more than is free."""
    messages = []

    def check(what: str, needed: int, free: int) -> None:
        if needed > free:
            messages.append(f"{what}: the run needs {_gigabytes(needed)}, and {_gigabytes(free)} is free")

    for job, cost in findings.costs.items():
        check(f"{job}: memory", cost.memory, findings.free_memory)
        check(f"{job}: GPU memory", cost.gpu_memory, findings.free_gpu_memory)

    existing_folder = download_folder.absolute()
    while not existing_folder.exists():
        existing_folder = existing_folder.parent
    if existing_folder.stat().st_dev == Path().stat().st_dev:  # the downloads share the project's disk
        check("disk", findings.total.disk, findings.free_disk)
    else:
        check("disk", findings.disk_in_project, findings.free_disk)
        check("download.folder: disk", findings.download_bytes, shutil.disk_usage(existing_folder).free)
    return messages


def as_json(findings: Findings) -> dict[str, Any]:
    """Return the findings under the keys that docs/reproducing.md lists."""

    def by_job(quantity: str) -> dict[str, float]:
        values = {job: getattr(cost, quantity) for job, cost in findings.costs.items()}
        return {job: round(value, 2) for job, value in values.items() if value is not None}

    total = findings.total
    return {
        "ok": not findings.problems,
        "problems": findings.problems,
        "device": findings.device,
        "device_name": findings.device_name,
        "invented_games": findings.random_games > 0,
        "estimated_seconds": by_job("seconds"),
        "estimated_epoch_seconds": by_job("epoch_seconds"),
        "estimated_memory_bytes": by_job("memory"),
        "estimated_gpu_memory_bytes": by_job("gpu_memory"),
        "gpu_bytes_a_run": findings.gpu_bytes_a_run,
        "estimated_disk_bytes": by_job("disk"),
        "download_bytes": findings.download_bytes,
        "total": {
            "seconds": round(total.seconds, 2),
            "memory_bytes": total.memory,
            "gpu_memory_bytes": total.gpu_memory,
            "disk_bytes": total.disk,
        },
        "free": {
            "memory_bytes": findings.free_memory,
            "gpu_memory_bytes": findings.free_gpu_memory,
            "disk_bytes": findings.free_disk,
        },
    }


def as_text(findings: Findings) -> str:
    """Return the findings for a terminal: a table of the estimates, notes on it, and any problems."""
    lines = []
    if findings.costs:
        lines += [f"Device: {findings.device_name}", "", _table(findings), ""]
        lines += _notes(findings)
    lines += [f"Problem: {problem}" for problem in findings.problems]
    if not findings.problems:
        lines.append("No problem found.")
    return "\n".join(lines)


def _examine_device(name: str, findings: Findings) -> Findings:
    """Return the findings with the device filled in. Raise an error if the named device cannot be used."""
    logging.disable(logging.WARNING)  # what `pick_device` would warn of becomes a problem instead
    device = pick_device(name)
    findings.device = str(device)
    findings.device_name = describe(device)
    if device.type == "cuda":
        findings.free_gpu_memory, _ = torch.cuda.mem_get_info(device)
    gpu_error = gpu_problem(0) if name == "auto" else None
    if gpu_error:
        findings.problems.append(
            f"device: auto takes the CPU, because {gpu_error}\nOr set `device: cpu` to go on"
        )
    return findings


def _estimate_costs(inputs: ProbeInputs, image_network_bytes: int, findings: Findings) -> None:
    """Run a probe for each kind of long job, and enter its cost for every job of that kind."""
    params = inputs.params

    def estimate(jobs: list[str], probe: Callable[[], Cost]) -> None:
        log.info("Timing %s", jobs[0])
        cost = _attempt(jobs[0], partial(_with_peak_memory, probe), findings)
        if cost:
            # A forked process starts with few of its libraries' pages mapped, so the imports are added here.
            cost = replace(cost, memory=cost.memory + psutil.Process().memory_info().rss)
            findings.costs |= dict.fromkeys(jobs, cost)

    estimate(["features"], partial(probes.probe_features, inputs))
    if params.features.objects and "features" in findings.costs:
        estimate(["objects"], partial(probes.probe_objects, inputs, findings.costs["features"]))
    if params.detector_in_use:
        estimate(["detect"], partial(probes.probe_detect, inputs))
    for kind in ("oracle", "guesser", "belief", "qgen"):
        jobs = [f"{kind}@{seed}" for seed in params.seeds]
        if kind == "oracle":
            jobs.append("other_oracle")
        estimate(jobs, partial(probes.probe_pretraining, inputs, kind))
    for name, questioner in params.questioners.items():
        if questioner.is_planner:
            estimate([f"learn@{name}-{seed}" for seed in params.seeds], partial(probes.probe_planner, inputs))
    for name in params.methods:
        estimate([f"rl@{name}-{seed}" for seed in params.seeds], partial(probes.probe_rl, inputs, name))
    estimate([SCORING], partial(probes.probe_scoring, inputs, image_network_bytes))


def _add_gpu_memory(inputs: ProbeInputs, findings: Findings) -> None:
    """Raise each job's GPU memory to what the launcher will reserve for it, since a probe holds less."""
    counts = Counts(
        words=len(inputs.vocabulary.words),
        pictures=inputs.splits["train"].pictures,
        games=inputs.splits["valid"].games,
        features=inputs.feature_size,
    )
    for job in all_jobs(inputs.params):
        name = SCORING if job.is_scoring else job.name
        if name not in findings.costs or job.kind == "learn":  # a planner is trained on the CPU
            continue
        needed = CUDA_CONTEXT_BYTES + gpu_bytes(job, inputs.params, counts)
        if job.kind == "rl":
            findings.gpu_bytes_a_run = max(findings.gpu_bytes_a_run, needed)
        if findings.device != "cpu":
            cost = findings.costs[name]
            findings.costs[name] = replace(cost, gpu_memory=max(cost.gpu_memory, needed))


def _attempt(job: str, work: Callable[[], Result], findings: Findings) -> Result | None:
    """Return the result of `work` from a new process. If it fails, note the job's problem and return None."""
    try:
        return _in_new_process(work)
    except BrokenProcessPool:
        findings.problems.append(f"{job}: its process was killed, most likely for lack of memory")
    except (GuessWhatError, OSError, RuntimeError) as error:  # torch raises the last when memory runs out
        findings.problems.append(f"{job}: {error}")
    return None


def _in_new_process(work: Callable[[], Result]) -> Result:
    """Call `work` in a process of its own, as a job is run. A crash there does not end the doctor."""
    with ProcessPoolExecutor(1, process_context([__name__])) as pool:
        return pool.submit(work).result()


def _with_peak_memory(probe: Callable[[], Cost]) -> Cost:
    """Run the probe, and fill in how far this process's memory rose, on the CPU and on the GPU."""
    start = psutil.Process().memory_info().rss
    cost = probe()
    unit = 1 if sys.platform == "darwin" else 1024  # macOS counts bytes, and Linux kilobytes
    peak = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gpu_peak = torch.cuda.max_memory_reserved() if torch.cuda.is_initialized() else 0
    return replace(cost, memory=peak - start, gpu_memory=gpu_peak)


def _table(findings: Findings) -> str:
    """Return a table with a row for each job, one for the whole run, and one for what is free."""
    free = Cost(0, memory=findings.free_memory, gpu_memory=findings.free_gpu_memory, disk=findings.free_disk)
    costs = findings.costs | {"the whole run": findings.total, "free here": free}
    rows = [["", "Time", "An epoch", "Memory", "Disk", "GPU memory"]]
    for name, cost in costs.items():
        time = duration(cost.seconds) if cost.seconds else ""
        epoch = duration(cost.epoch_seconds) if cost.epoch_seconds else ""
        sizes = [_gigabytes(size) for size in (cost.memory, cost.disk, cost.gpu_memory)]
        rows.append([name, time, epoch, *sizes])
    if findings.device == "cpu":
        rows = [row[:-1] for row in rows]
    return plain_table(rows)


def _notes(findings: Findings) -> list[str]:
    """Return the sentences that tell how to read the table."""
    notes = [
        "These estimates are rough: each is scaled up from a few steps of an untrained model.",
        "Times are for all the epochs, so early stopping can shorten pretraining.",
        f"`{SCORING}` stands for the scoring of all agents. Jobs that take seconds are left out.",
        "The whole run's disk includes DVC's cache, the store, checkpoints and downloads.",
    ]
    if findings.download_bytes:
        size = _gigabytes(findings.download_bytes)
        notes.append(f"About {size} is yet to be downloaded; that time is not included.")
    if findings.random_games:
        notes.append(
            f"The games are not prepared yet, so {findings.random_games:,} games of random numbers stood in "
            "for them. Ask again after `guesswhat run prepare`."
        )
    if findings.gpu_bytes_a_run:
        note = f"On a GPU, one RL run needs about {_gigabytes(findings.gpu_bytes_a_run)}"
        if findings.device != "cpu":
            runs = jobs_that_fit(findings.gpu_bytes_a_run - CUDA_CONTEXT_BYTES, findings.free_gpu_memory)
            note += f", so this card takes {runs} at once"
        notes.append(f"{note}.")
    if findings.device == "cpu" and findings.total.seconds > _DAY:
        notes.append("This run is too long for a CPU. Use a GPU, or `guesswhat preset mini`.")
    return notes


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.2f} GB"
