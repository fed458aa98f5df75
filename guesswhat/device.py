"""Choose the device to compute on, and set the number of CPU threads.

A machine can have a GPU that the installed torch cannot use, usually because the driver or the card is too
old for torch's CUDA version. `pick_device` finds that out before any work starts, and says what to install.
"""

import logging
import os
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata

import torch
from torch import Tensor

from guesswhat.config.errors import GuessWhatError, is_gpu_taken
from guesswhat.storage.timing import processor

log = logging.getLogger(__name__)

# Training checks that its loss is finite. Reading a value from a GPU makes the CPU wait for it, so on a GPU
# that check happens only once in this many steps.
STEPS_BETWEEN_LOSS_CHECKS = 100
_WHEELS_URL = "https://download.pytorch.org/whl"


def pick_device(name: str, has_large_models: bool = False) -> torch.device:
    """Return the device for the setting `auto`, `cpu`, `cuda` or `cuda:N`.

    A GPU is returned only after a kernel has run on it. If that fails, `auto` falls back to the CPU with a
    warning, unless the work `has_large_models`, which means that it would take days on a CPU.
    """
    # A sharp softmax yields many denormal (extremely small) floats, on which some CPUs are many times slower.
    # This rounds them to zero. It is done here because all work begins by picking a device.
    torch.set_flush_denormal(True)
    if name == "auto":
        return _automatic_device(has_large_models)
    device = torch.device(name)
    if device.type == "cuda":
        index = device.index or 0
        gpu_count = torch.cuda.device_count()
        problem = gpu_problem(index)
        if problem:
            raise GuessWhatError(f"device: {name} was asked for, but {problem}")
        if index >= gpu_count:
            raise GuessWhatError(f"device: {name} was asked for, but torch sees {gpu_count} GPUs")
        torch.cuda.set_device(index)  # CUDA streams and graphs are made on the current device
    return device


def set_threads(count: int | None) -> None:
    """Make torch compute on this many CPU threads. None keeps the present number."""
    torch.set_num_threads(count or torch.get_num_threads())


@contextmanager
def threads(count: int | None) -> Iterator[None]:
    """Compute on this many CPU threads within the block. None keeps the present number."""
    previous_count = torch.get_num_threads()
    set_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a CPU tensor to `device` if that is a GPU, and otherwise return the tensor as it is.

    Unlike a plain `tensor.to(device)`, this does not wait for the GPU to finish its queued work.
    """
    if device.type == "cuda" and not tensor.is_cuda:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor


def gpu_name(device: torch.device) -> str | None:
    """Return the GPU's model, or None for the CPU."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else None


def describe(device: torch.device) -> str:
    """Return the device and its model, for the log."""
    name = gpu_name(device)
    if name:
        return f"{device} ({name})"
    return f"cpu ({processor()}, threads: {torch.get_num_threads()})"


@cache
def gpu_problem(index: int) -> str | None:
    """Say why torch cannot use this GPU, and what to do. Return None if the GPU works or does not exist."""
    if not torch.backends.cuda.is_built():  # a CPU-only torch, which is a problem only if there is a GPU
        cards = _nvidia_cards()
        if not cards:
            return None
        return f"torch {torch.__version__} has no CUDA for this machine's GPU ({cards}). {_wheel_advice()}"
    if not _should_exist(index):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # torch's warnings only repeat the error at length
            _run_kernel(index)
    except RuntimeError as error:
        first_line = str(error).strip().splitlines()[0]
        cause = first_line.split(". ")[0]  # the first sentence
        cards = _nvidia_cards() or f"cuda:{index}"
        advice = "See with nvidia-smi what else is using it" if is_gpu_taken(cause) else _wheel_advice()
        return f"torch {torch.__version__} cannot use the GPU ({cards}): {cause}. {advice}"
    return None


def _automatic_device(has_large_models: bool) -> torch.device:
    """Return the GPU if there is one that works, and otherwise the CPU."""
    problem = gpu_problem(0)
    if not problem:
        # Either the GPU works, or the machine has none.
        return torch.device("cuda" if torch.cuda.device_count() else "cpu")
    if has_large_models:
        raise GuessWhatError(
            f"device: auto would train on the CPU for days, because {problem}\nOr set `device: cpu` to go on"
        )
    log.warning("device is auto, and the CPU is used, because %s", problem)
    return torch.device("cpu")


def _should_exist(index: int) -> bool:
    """Return whether there is reason to expect a GPU with this index."""
    gpu_count = torch.cuda.device_count()
    if gpu_count:
        return index < gpu_count
    # With too old a driver, torch sees no GPU at all. So ask nvidia-smi, unless the user has hidden the GPUs.
    return "CUDA_VISIBLE_DEVICES" not in os.environ and _nvidia_cards() is not None


def _run_kernel(index: int) -> None:
    """Multiply two small matrices on this GPU, and wait for the result so that any error shows."""
    ones = torch.ones(8, 8, device=f"cuda:{index}")
    (ones @ ones).sum().item()


def _nvidia_cards() -> str | None:
    """Return the cards that nvidia-smi lists, such as "Tesla V100, driver 535.104", or None without any."""
    if not shutil.which("nvidia-smi"):
        return None
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    query = subprocess.run(command, capture_output=True, text=True)
    if query.returncode != 0:
        return None
    cards = [line.replace(", ", ", driver ") for line in query.stdout.splitlines()]
    distinct_cards = dict.fromkeys(cards)  # drops duplicates and keeps the order
    return "; ".join(distinct_cards) or None


def _wheel_advice() -> str:
    """Say what torch's two CUDA builds need, and give the command that installs the other one."""
    pins = []
    for package in ("torch", "torchvision"):
        version = metadata.version(package).split("+")[0]  # without a suffix such as +cu130
        pins.append(f"{package}=={version}")
    other_build = "cu126" if str(torch.version.cuda).startswith("13") else "cu130"
    return (
        "The CUDA 13 wheel (cu130) needs driver 580 or later, and a Turing card or later. "
        "The CUDA 12.6 wheel (cu126) needs driver 525 or later, and a card from Maxwell to Hopper. "
        "Update the driver, or install the wheel that fits:\n"
        f"  pip install --force-reinstall {' '.join(pins)} --index-url {_WHEELS_URL}/{other_build}"
    )
