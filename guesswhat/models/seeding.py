"""Seed the global random generators of torch, NumPy and Python.

The initial weights and dropout draw from torch's global generator, and a user's own code (a plug-in) may
draw from any of the three. Training calls `seed_globals`, and loading a model uses `seeded`.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def seed_globals(seed: int, with_torch: bool = True) -> None:
    """Seed Python's and NumPy's global generators. If `with_torch`, also seed torch's on every device."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # NumPy accepts only 32 bits
    if with_torch:
        torch.manual_seed(seed)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the CPU's global generators within the block, and restore their states afterwards."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            seed_globals(seed, with_torch=False)
            torch.default_generator.manual_seed(seed)  # torch.manual_seed would reseed the GPUs too
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
