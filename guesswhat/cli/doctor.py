"""`guesswhat doctor`: check the device, and compare what a run needs with what this machine has.

A *job* is one piece of work, such as one RL run. The time, memory and disk of each long job are estimated by
a *probe* (probes.py), which times a few of its steps. The estimates are rough, and jobs that take seconds are
left out. cli/commands.py calls `examine_project`, and prints the result with `as_text` or `as_json`.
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

# The first optimiser of a process imports this module, which takes a second. The probes' processes start with
# the imports of this file done, so importing it here saves that second for each probe.
import torch._dynamo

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

SCORING = "evaluate"  # all the jobs that score agents share one estimate, which is listed under this name
_GAME_FILES_BYTES = 150_000_000  # the rough size of the dataset's three files of games together
_PHOTO_BYTES = 164_000  # COCO 2014's two zips hold 123,287 photos in 20.2 GB
_SECONDS_PER_DAY = 86_400


@dataclass
class Findings:
    """What the doctor has found out. All sizes are in bytes."""

    device: str = "none"  # cpu, cuda or cuda:N
    device_name: str = ""
    free_memory: int = 0
    free_gpu_memory: int = 0
    free_disk: int = 0
    download_bytes: int = 0  # yet to be fetched
    random_games: int = 0  # the number of made-up games that the probes used; 0 if they used the project's
    gpu_bytes_a_run: int = 0  # the GPU memory of the largest RL run, including its CUDA context
    costs: dict[str, Cost] = field(default_factory=dict)  # by the name of the job
    problems: list[str] = field(default_factory=list)  # each would make the run fail

    @property
    def disk_in_project(self) -> int:
        """The disk that the run needs, without its downloads."""
        costs = self.costs.values()
        # Each output is kept three times: in the project, in DVC's cache, and in our own store of results.
        outputs = 3 * sum(cost.disk for cost in costs)
        # Only running jobs have checkpoints, so count the largest that can exist at the same time.
        jobs_at_once = max(4, os.cpu_count() or 1)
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

    # Look at the device from a child process, so that this process takes no GPU memory from the probes.
    try:
        findings = _in_new_process(partial(_examine_device, params.device, findings))
    except GuessWhatError as error:
        return replace(findings, problems=[str(error)])
    inputs = replace(inputs, params=replace(params, device=findings.device))  # "auto" is now resolved

    sizes = _try_in_new_process("features", partial(probes.image_network_sizes, params.features), findings)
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
    game_bytes = 0 if has_games else _GAME_FILES_BYTES
    if not params.reads_pictures:
        return game_bytes

    zip_bytes = 0  # what is missing of COCO's two archives of photos
    for name, archive in (("train2014", params.download.train2014), ("val2014", params.download.val2014)):
        # An archive may be on disk as a whole zip file, as a partial download, or extracted into a folder.
        files = [*folder.glob(f"{name}.zip*"), *folder.glob(f"{name}/*")]
        bytes_on_disk = sum(file.stat().st_size for file in files)
        zip_bytes += max(0, archive.bytes - bytes_on_disk)
    if params.data.max_games:  # then only those games' photos are fetched, one by one
        missing_photos = max(0, inputs.pictures - len(list(folder.glob("*2014/*.jpg"))))
        return game_bytes + min(zip_bytes, missing_photos * _PHOTO_BYTES)
    return game_bytes + zip_bytes


def shortages(findings: Findings, download_folder: Path) -> list[str]:
    """Return a message for each kind of memory or disk of which the run needs more than is free."""
    messages = []

    def check(what: str, needed: int, free: int) -> None:
        if needed > free:
            messages.append(f"{what}: the run needs {_gigabytes(needed)}, and {_gigabytes(free)} is free")

    for job, cost in findings.costs.items():
        check(f"{job}: memory", cost.memory, findings.free_memory)
        check(f"{job}: GPU memory", cost.gpu_memory, findings.free_gpu_memory)

    # The download folder may not exist yet. Its nearest existing parent tells which disk it will be on.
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
    logging.disable(logging.WARNING)  # `pick_device` would warn of an unusable GPU; that is reported below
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
        cost = _try_in_new_process(jobs[0], partial(_with_peak_memory, probe), findings)
        if cost:
            # The probe has measured only how far its memory rose. A real job also holds torch and the other
            # libraries, so add the memory of this process, which has imported the same.
            cost = replace(cost, memory=cost.memory + psutil.Process().memory_info().rss)
            findings.costs |= dict.fromkeys(jobs, cost)

    estimate(["features"], partial(probes.probe_features, inputs))
    if params.features.objects and "features" in findings.costs:
        estimate(["objects"], partial(probes.probe_objects, inputs, findings.costs["features"]))
    if params.detector_in_use:
        estimate(["detect"], partial(probes.probe_detect, inputs))
    # The pretrained models. "belief" is a second kind of Guesser, and "other_oracle" is one more Oracle,
    # which is used only for scoring.
    for kind in ("oracle", "guesser", "belief", "qgen"):
        jobs = [f"{kind}@{seed}" for seed in params.seeds]
        if kind == "oracle":
            jobs.append("other_oracle")
        estimate(jobs, partial(probes.probe_pretraining, inputs, kind))
    for name, questioner in params.questioners.items():
        if questioner.is_planner:  # of these questioners, only the planner (models/planner.py) is trained
            estimate([f"learn@{name}-{seed}" for seed in params.seeds], partial(probes.probe_planner, inputs))
    # Of the jobs of `start_from`, `start_planner` costs nothing, because it takes the result of `learn`. And
    # the training pictures are given to the detector only once, however many methods need their detections.
    detections = [job.name for job in all_jobs(params) if job.kind == "start_detect"]
    if detections:
        estimate(detections[:1], partial(probes.probe_detect, inputs, ("train",)))
    qgen_cost = findings.costs.get(f"qgen@{params.seeds[0]}")
    for name, method in params.methods.items():
        if method.start_from and qgen_cost:
            for seed in params.seeds:
                findings.costs[f"start@{name}-{seed}"] = probes.fine_tuning_cost(inputs, name, qgen_cost)
        estimate([f"rl@{name}-{seed}" for seed in params.seeds], partial(probes.probe_rl, inputs, name))
    estimate([SCORING], partial(probes.probe_scoring, inputs, image_network_bytes))


def _add_gpu_memory(inputs: ProbeInputs, findings: Findings) -> None:
    """Increase each job's GPU memory to the estimate of jobs/memory.py, which `guesswhat run` goes by.

    A probe's measurement alone would be too low, because a probe holds less data than the real job.
    """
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


def _try_in_new_process(job: str, work: Callable[[], Result], findings: Findings) -> Result | None:
    """Return the result of `work` from a new process. If it fails, note the job's problem and return None."""
    try:
        return _in_new_process(work)
    except BrokenProcessPool:
        findings.problems.append(f"{job}: its process was killed, most likely for lack of memory")
    except (GuessWhatError, OSError, RuntimeError) as error:  # torch raises the last when memory runs out
        findings.problems.append(f"{job}: {error}")
    return None


def _in_new_process(work: Callable[[], Result]) -> Result:
    """Call `work` in a process of its own, like a real job. A crash there does not end the doctor."""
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
        rows = [row[:-1] for row in rows]  # drop the column of GPU memory
    return plain_table(rows)


def _notes(findings: Findings) -> list[str]:
    """Return the sentences that tell how to read the table."""
    notes = [
        "These estimates are rough: each is scaled up from a few steps of an untrained model.",
        "Times are for all the epochs, so early stopping can shorten pretraining.",
        f"`{SCORING}` stands for the scoring of all agents. Jobs that take seconds are left out.",
        "The games that an entry of `questioners` plays are not timed.",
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
    if findings.device == "cpu" and findings.total.seconds > _SECONDS_PER_DAY:
        notes.append("This run is too long for a CPU. Use a GPU, or `guesswhat preset mini`.")
    return notes


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.2f} GB"
