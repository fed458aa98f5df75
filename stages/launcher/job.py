"""What a worker process or a Slurm job does. It answers through the task's folder, and never calls DVC."""

import importlib
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.storage.formats import write_text
from stages.common.progress import Progress
from stages.common.tasks import SCORE, Task
from stages.common.wiring import show_progress

_FAILURE = "failure.txt"


def failure_in(folder: Path) -> str | None:
    """Return why the task failed. A process that was killed leaves no reason."""
    return (folder / _FAILURE).read_text(encoding="utf-8") if (folder / _FAILURE).exists() else None


def forget_failure(folder: Path) -> None:
    (folder / _FAILURE).unlink(missing_ok=True)


def work_on(tasks: Sequence[Progress], needs_gpu: bool = False) -> None:
    """Run each task's script, and score each run. Several runs take turns on one GPU."""
    show_progress()
    if len(tasks) > 1:
        _train_together(tasks)
    for progress in tasks:
        if not failure_in(progress.folder):
            with _noting_failure(progress):
                if needs_gpu:
                    importlib.import_module("guesswhat.runtime.device").pick_device("cuda")
                progress.check_unchanged()
                _run_script(progress.task)
                if progress.task.stage == "rl":
                    _run_script(progress.task._replace(stage=SCORE))


def _run_script(task: Task) -> None:
    importlib.import_module(f"stages.{task.stage}").main(task.arguments, standalone_mode=False)


def _train_together(runs: Sequence[Progress]) -> None:
    from guesswhat.runtime.device import pick_device
    from guesswhat.selfplay.fast.interleave import interleave
    from stages.common.rl_run import train

    def steps(progress: Progress) -> Iterator[None]:
        with _noting_failure(progress), progress.held():
            if not progress.is_finished:
                yield from train(params, progress, alone=False)

    params = load_params()
    interleave(map(steps, runs), len(runs), pick_device(params.device))


@contextmanager
def _noting_failure(progress: Progress) -> Iterator[None]:
    try:
        yield
    except (GuessWhatError, click.ClickException) as error:
        write_text(progress.folder / _FAILURE, str(error))
    except Exception as error:  # a plug-in can fail in any way, and the other tasks must go on
        traceback.print_exc()
        write_text(progress.folder / _FAILURE, f"{type(error).__name__}: {error}")
