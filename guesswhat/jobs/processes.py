"""How the process of a job is started, and which GPUs it sees.

A job is one piece of work, such as one RL run. `guesswhat run` starts its jobs in such processes (local.py),
and so does `guesswhat doctor` for its timings (cli/doctor.py).
"""

import multiprocessing
import os
import sys
from multiprocessing.context import ForkServerContext, SpawnContext


def process_context(slow_imports: list[str]) -> ForkServerContext | SpawnContext:
    """Return a `multiprocessing` context whose new processes have never touched a GPU.

    A plain fork would not do, because CUDA fails in the child of a process that has used it. So the processes
    come from a fork server, which never uses CUDA, and imports the modules `slow_imports` once for them all.
    On macOS each process is spawned instead, because a forked process can crash there when it uses the
    network.
    """
    if sys.platform == "darwin":
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(slow_imports)
    return context


def hide_gpus() -> None:
    """Keep this process off the GPUs. Call this before torch has looked for them, or it has no effect.

    An optimiser's `step` initialises CUDA whenever a GPU is visible, even for a model on the CPU. That takes
    memory on the GPU, and fails if the GPU is full.
    """
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
