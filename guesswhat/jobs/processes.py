"""How the process of a job is started, and which GPUs it sees."""

import multiprocessing
import os
import sys
from multiprocessing.context import ForkServerContext, SpawnContext


def process_context(slow_imports: list[str]) -> ForkServerContext | SpawnContext:
    """Return a context whose processes have never touched a GPU.

    They are forked from a server that has done the slow imports once. On macOS each is a new interpreter
    instead, because a forked process can crash there as soon as it uses the network.
    """
    if sys.platform == "darwin":
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(slow_imports)
    return context


def hide_gpus() -> None:
    """Keep this process off the GPUs. It has no effect once torch has looked for them.

    An optimiser's `step` initialises CUDA whenever a card is visible, even for a model on the CPU. That takes
    memory on the card, and fails if the card is full.
    """
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
