"""What `guesswhat run` runs. DVC takes one stage after another; this does the stale ones side by side."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
from filelock import FileLock, Timeout

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from stages.common.progress import FINISHED
from stages.common.wiring import Stage
from stages.launcher import slurm, view
from stages.launcher.board import Board
from stages.launcher.executor import Executor
from stages.launcher.fetch import fetch
from stages.launcher.job import failure_in
from stages.launcher.local import LocalExecutor
from stages.launcher.plan import make_plan, needed_for

_LOCK = paths.LAUNCH / "lock"
_ALWAYS = {"check", "inputs"}  # with files of the user's own, these run every time


@click.command(cls=Stage)
@click.argument("stages", nargs=-1)
@click.option("--jobs", type=click.IntRange(1), help="Jobs at once, in the place of launch.jobs.")
@click.option(
    "--status", "action", flag_value="status", help="Show what is done, running, failed and waiting."
)
@click.option("--fetch", "action", flag_value="fetch", help="Only download the data and the weights.")
@click.option("--cancel", "action", flag_value="cancel", help="Cancel this project's jobs in Slurm.")
def main(stages: tuple[str, ...], jobs: int | None, action: str | None) -> None:
    """Bring STAGES, or the whole project, up to date. The stale work runs side by side: here, or on Slurm."""
    if action == "status":
        return click.echo(_status())
    with _only_launcher():
        if action == "cancel":
            live = _live_jobs(Board.load())
            slurm.cancel(live)
            click.echo(f"Cancelled {len(live)} jobs. Their checkpoints are kept")
        elif action == "fetch":
            _launch(jobs, ["prepare"])
            fetch(load_params())
            click.echo("The data and the weights are here")
        else:
            is_idle = not _launch(jobs, stages) - _ALWAYS
            click.echo(f"{', '.join(stages) or 'All'}: up to date" + ", nothing to do" * is_idle)


def _launch(jobs: int | None, targets: Sequence[str]) -> set[str]:
    """Return the stages that were stale."""
    params = load_params()
    from stages.launcher.loop import Launch  # DVC takes a second to import, and workers import this file
    from stages.launcher.pipeline import Pipeline

    pipeline = Pipeline()
    whole, jobs = make_plan(params, pipeline.upstream), jobs or params.launch.jobs
    plan, board = needed_for(targets, whole), Board.load().renewed(whole)
    is_local = params.launch.executor == "local"
    executor: Executor = LocalExecutor(params, jobs) if is_local else slurm.SlurmExecutor(params, jobs, board)
    launch = Launch(params, pipeline, plan, board, executor)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        launch.run()
    except KeyboardInterrupt:
        click.echo("\nStopped. `guesswhat run` goes on from the last checkpoints", err=True)
        sys.exit(130)
    if any(entry.state == "failed" for entry in board.values()):
        raise GuessWhatError(f"some work failed, and what needs it was not started.\n{view.overview(board)}")
    return launch.worked_on


@contextmanager
def _only_launcher() -> Iterator[None]:
    load_params()  # says so if this is no project
    paths.LAUNCH.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(_LOCK).acquire(timeout=1)
    except Timeout:
        raise GuessWhatError(
            "another `guesswhat run` is at work here; `guesswhat run --status` shows it"
        ) from None
    with held:
        yield


def _live_jobs(board: Board) -> dict[str, str]:
    known = {entry.job for entry in board.values() if entry.job and entry.state != "done"}
    return {job: state for job, state in slurm.queue().items() if job in known} if known else {}


def _status() -> str:
    if not (board := Board.load()):
        return "`guesswhat run` has not been started here"
    board.follow(live := _live_jobs(board))
    try:
        with FileLock(_LOCK, blocking=False):
            pass
    except Timeout:
        return view.overview(board)
    for entry in board.values():  # no launcher has kept the board up to date
        if entry.state in ("running", "waiting") and entry.job not in live:
            folder = Path(entry.folder or paths.LAUNCH)
            entry.failure = failure_in(folder) or ""
            entry.state = "done" if (folder / FINISHED).exists() else "failed" if entry.failure else "waiting"
    return f"{view.overview(board)}\nNo `guesswhat run` is at work. This is what the last one planned"


if __name__ == "__main__":
    main()
