"""Where to compute, and what to do about a GPU that torch cannot use."""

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

GPU_CHECK = 100  # training steps between looks at the loss. Each look waits for the GPU
_WHEELS = "https://download.pytorch.org/whl"


def pick_device(name: str, is_large: bool = False) -> torch.device:
    """Resolve `auto`, `cpu`, `cuda` or `cuda:N`. A GPU is picked only once a kernel has run on it.

    `auto` passes over a GPU that torch cannot use, unless the work `is_large`.
    """
    # A confident softmax is full of denormal numbers, which slow some CPUs down many times over.
    torch.set_flush_denormal(True)
    if name == "auto":
        if (fault := gpu_fault(0)) and is_large:
            raise GuessWhatError(
                f"device: auto would train on the CPU for days, because {fault}\n"
                "Or set `device: cpu` to go on"
            )
        if fault:
            log.warning("device: auto takes the CPU, because %s", fault)
        return torch.device("cuda" if torch.cuda.device_count() and not fault else "cpu")
    device = torch.device(name)
    if device.type == "cuda":
        index, count = device.index or 0, torch.cuda.device_count()
        if fault := gpu_fault(index):
            raise GuessWhatError(f"device: {name} was asked for, but {fault}")
        if index >= count:
            raise GuessWhatError(f"device: {name} was asked for, but torch sees {count} GPUs")
        torch.cuda.set_device(index)  # streams and graphs are made on the current device
    return device


def set_threads(count: int | None) -> None:
    """None leaves the CPU's threads as they are."""
    torch.set_num_threads(count or torch.get_num_threads())


@contextmanager
def threads(count: int | None) -> Iterator[None]:
    """Compute on this many CPU threads within the block."""
    before = torch.get_num_threads()
    set_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@cache
def gpu_fault(index: int) -> str | None:
    """Say why torch cannot use this GPU, and what to do. None means that it can, or that there is none."""
    if not torch.backends.cuda.is_built():
        cards = _cards()
        return (
            cards and f"torch {torch.__version__} has no CUDA for this machine's GPU ({cards}). {_advice()}"
        )
    count = torch.cuda.device_count()
    if index >= count and (count or "CUDA_VISIBLE_DEVICES" in os.environ or not _cards()):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # they say at length what the error says
            _run_kernel(index)
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0].split(". ")[0]
        return f"torch {torch.__version__} cannot use the GPU ({_cards() or f'cuda:{index}'}): {cause}. " + (
            "See with nvidia-smi what else is using it" if is_gpu_taken(cause) else _advice()
        )
    return None


def _run_kernel(index: int) -> None:
    ones = torch.ones(8, 8, device=f"cuda:{index}")
    (ones @ ones).sum().item()


def _cards() -> str | None:
    """Return the names of the NVIDIA cards, with their driver's version."""
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, text=True)
    cards = dict.fromkeys(line.replace(", ", ", driver ") for line in done.stdout.splitlines())
    return None if done.returncode else "; ".join(cards) or None


def _advice() -> str:
    pins = " ".join(f"{name}=={metadata.version(name).split('+')[0]}" for name in ("torch", "torchvision"))
    return (
        "The CUDA 13 wheel (cu130) needs driver 580 or later, and a Turing card or later. "
        "The CUDA 12.6 wheel (cu126) needs driver 525 or later, and a card from Maxwell to Hopper. "
        "Update the driver, or install the wheel that fits:\n"
        f"  pip install --force-reinstall {pins} "
        f"--index-url {_WHEELS}/{'cu126' if str(torch.version.cuda).startswith('13') else 'cu130'}"
    )


def gpu_name(device: torch.device) -> str | None:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else None


def describe(device: torch.device) -> str:
    if name := gpu_name(device):
        return f"{device} ({name})"
    return f"cpu ({processor()}, threads: {torch.get_num_threads()})"


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Return the tensor on `device`. Unlike a plain `to`, this does not wait for the GPU's queue to empty."""
    if device.type == "cuda" and not tensor.is_cuda:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor
