"""What the options of `guesswhat run` do."""

import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click
from filelock import Timeout

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.config.schema import nearest
from guesswhat.jobs import dvc, sbatch, slurm, status
from guesswhat.jobs.bars import is_terminal
from guesswhat.jobs.entries import Entry, follow, load_entries
from guesswhat.jobs.launcher import Executor, Launcher
from guesswhat.jobs.local import LocalExecutor
from guesswhat.jobs.origins import Snapshot, changed_meanwhile
from guesswhat.jobs.tasks import REPORT, Task, all_tasks, epochs_of, needs, upstream_of
from guesswhat.jobs.worker import failure_of
from guesswhat.storage.locks import LEASE, file_lock, has_flock

_LOCK = paths.LAUNCH / "lock"


@contextmanager
def only_launcher() -> Iterator[None]:
    if not paths.PARAMS.exists():
        load_params()  # says that this is no project
    if lacks_flock := not has_flock(_LOCK.parent):
        dvc.use_hardlink_lock()
    try:
        held = file_lock(_LOCK).acquire(timeout=1 + lacks_flock * LEASE)
    except Timeout:
        raise GuessWhatError(
            "another `guesswhat run` is at work here; `guesswhat run --status` shows it"
        ) from None
    with held:
        yield


def look_at_files() -> None:
    """Check params.yaml, and hash the user's files and plug-ins, so that DVC sees what they make stale."""
    for script in ("check", "inputs"):
        if subprocess.run([sys.executable, "-m", f"stages.{script}"]).returncode:
            sys.exit(1)  # it has said why


def launch(targets: Sequence[str], jobs: int | None, dry_run: bool = False) -> str:
    """Bring the targets up to date, and return the last lines to show."""
    look_at_files()
    params, what = (began := Snapshot()).params, ", ".join(targets) or "All"
    tasks = list(all_tasks(params))
    names = {name for task in tasks for name in (task.stage, task.name)}
    try:
        stale = dvc.stale(targets)
    except GuessWhatError as error:
        raise GuessWhatError(
            str(error) + "".join(nearest(each, names) for each in targets if each not in names)
        ) from None
    wanted = upstream_of(
        [task for task in tasks if not targets or {task.stage, task.name} & {*targets}], params
    )
    entries = {task.name: Entry("done", task=task) for task in tasks}
    for task in upstream_of(tasks, params):
        if task.name in stale or any(
            entries[other.name].state != "done" for other in needs(task, params).upstream
        ):
            entries[task.name].state = "waiting"
        entries[task.name].epochs = epochs_of(task, params)
    due = [task for task in wanted if entries[task.name].state != "done"]
    for line in status.plan(due, stale, params):
        click.echo(line)
    is_idle = stale.keys() <= {"check", "inputs"}
    if dry_run and not is_idle:
        return "Nothing was run. DVC takes from its cache whatever has been done like this before"
    # With files of the user's own, the token of stages/inputs.py keeps `check` stale for ever.
    if not dry_run and any(
        reason != paths.TOKEN.parent.as_posix() for own in stale.values() for reason in own
    ):
        jobs, is_local = jobs or params.launch.jobs, params.launch.executor == "local"
        executor: Executor = (
            LocalExecutor(params, jobs, is_terminal())
            if is_local
            else slurm.SlurmExecutor(params, jobs, entries)
        )
        _run(Launcher(params, targets, wanted, entries, executor))
    if not dry_run:
        _check_last(wanted, began)
    last = f"{what}: up to date" + ", nothing to do" * is_idle
    return (
        f"{last}\n\n{status.table1()}\n\nThe report is {params.page}"
        if REPORT in wanted and not dry_run
        else last
    )


def _run(launcher: Launcher) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        launcher.run()
    except KeyboardInterrupt:
        click.echo("\nStopped. `guesswhat run` goes on from the last checkpoints", err=True)
        sys.exit(130)
    if any(entry.state == "failed" for entry in launcher.entries.values()):
        raise GuessWhatError(
            f"some work failed, and what needs it was not started.\n{status.overview(launcher.entries)}"
        )


def _check_last(wanted: list[Task], began: Snapshot) -> None:
    """An edit during the last round can make stale what DVC had already passed."""
    now = Snapshot()
    if (now.content, now.plugins) != (began.content, began.plugins):
        present = set(all_tasks(now.params))
        for task in wanted:
            if task in present and task.origin.exists() and (found := now.differences(task)):
                raise changed_meanwhile(task, ", ".join(found))


def cancel() -> str:
    sbatch.cancel(live := slurm.live_jobs(load_entries()))
    return f"Cancelled {len(live)} jobs. Their checkpoints are kept"


def overview() -> str:
    if not (entries := load_entries()):
        return "`guesswhat run` has not been started here"
    follow(entries, live := slurm.live_jobs(entries))
    try:
        with file_lock(_LOCK).acquire(blocking=False):
            pass
    except Timeout:
        return status.overview(entries)
    for entry in entries.values():  # no launcher has kept them up to date
        if entry.state in ("running", "waiting") and entry.job not in live:
            entry.failure, entry.reason = failure_of(entry) or "", ""
            entry.state = "done" if entry.is_finished else "failed" if entry.failure else "waiting"
    return f"{status.overview(entries)}\nNo `guesswhat run` is at work. This is what the last one planned"
