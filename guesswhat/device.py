"""Where to compute."""

import torch

from guesswhat.errors import GuessWhatError


def pick_device(name: str) -> torch.device:
    """Resolve `auto`, `cpu`, `cuda` or `cuda:N`."""
    # A confident softmax is full of denormal numbers, which slow some CPUs down many times over.
    torch.set_flush_denormal(True)
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise GuessWhatError(f"device: {name} was asked for, but torch sees {torch.cuda.device_count()} GPUs")
    if device.index is not None:
        torch.cuda.set_device(device)  # streams and graphs are made on the current device
    return device
