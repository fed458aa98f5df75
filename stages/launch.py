"""The launcher. DVC runs stages one after another; this trains the RL runs side by side."""

import multiprocessing
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import torch

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_params
from guesswhat.runtime.device import pick_device
from guesswhat.selfplay.fast.interleave import interleave
from stages.common.progress import progress_folder
from stages.common.rl_run import train
from stages.common.wiring import Stage, show_progress

_RUNS_A_GPU = 4
_DVC = (sys.executable, "-m", "dvc")


@click.command(cls=Stage)
@click.option(
    "--jobs", type=click.IntRange(1), help="Runs at once. Default: cores / rl.threads, or 4 on a GPU."
)
def main(jobs: int | None) -> None:
    """Pretrain through DVC, then train the stale RL runs side by side, for `dvc repro` to adopt."""
    params = load_params()
    if failed := subprocess.run([*_DVC, "repro", "oracle", "guesser", "belief", "qgen"]).returncode:
        sys.exit(failed)
    runs = {run: progress_folder("rl", *run) for run in _stale_runs()}
    work = [(params, *run, folder) for run, folder in runs.items() if not (folder / "timing.json").exists()]
    device, cores = pick_device(params.device), torch.get_num_threads()
    jobs = jobs or (_RUNS_A_GPU if device.type == "cuda" else max(1, cores // (params.rl.threads or cores)))
    click.echo(f"Training {len(work)} runs, up to {jobs} at once")
    is_captured = params.rl.cuda_graph and params.rl.backend == "auto" and params.qgen.can_be_captured
    is_captured = is_captured and all(params.methods[method].can_be_captured for _, method, _, _ in work)
    if jobs == 1 or (device.type == "cuda" and is_captured):
        interleave((train(*run, alone=jobs == 1) for run in work), jobs, device)
    elif work:  # an uncaptured step keeps a core busy, on a GPU too
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), show_progress) as pool:
            list(pool.map(_finish, *zip(*work, strict=True)))


def _stale_runs() -> list[tuple[str, int]]:
    """Ask DVC which runs it would train: those neither up to date nor in its cache."""
    plan = subprocess.run([*_DVC, "repro", "--dry", "--single-item", "rl"], capture_output=True, text=True)
    if plan.returncode:
        raise GuessWhatError(f"dvc repro --dry failed: {plan.stderr}")
    runs = [(method, int(seed)) for method, seed in re.findall(r"stages\.rl (\S+) (\d+)", plan.stdout)]
    return sorted(runs, key=lambda run: run[1])  # seed by seed, so that a machine's drift hits all methods


def _finish(params: Params, method: str, seed: int, folder: Path) -> None:
    for _ in train(params, method, seed, folder):
        pass


if __name__ == "__main__":
    main()
