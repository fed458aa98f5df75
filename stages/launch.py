"""The command behind `guesswhat run`. It is not a stage of dvc.yaml.

DVC runs one stage after another. This command instead runs the jobs of all the stages side by side, where a
*job* is one piece of work, such as one RL run. It ends with `dvc repro`, which finds the results
finished, and only has to record them in dvc.lock.
"""

import subprocess
import sys

import click

from guesswhat.config.params import Params, load_params
from guesswhat.jobs import commands
from guesswhat.jobs.stage import Stage
from guesswhat.report.terminal import closing_lines


@click.command(cls=Stage)
@click.argument("targets", nargs=-1)
@click.option(
    "--jobs", type=click.IntRange(1), help="How many jobs may run at once. It overrides launch.jobs."
)
@click.option("--dry-run", is_flag=True, help="Say what would be done, and why, and stop there.")
@click.option("--force", is_flag=True, help="Run the jobs of TARGETS again, although they are up to date.")
@click.option(
    "--status", "action", flag_value="status", help="Show what is done, running, failed and waiting."
)
@click.option("--fetch", "action", flag_value="fetch", help="Only download the data and the weights.")
@click.option("--cancel", "action", flag_value="cancel", help="Cancel this project's jobs in Slurm.")
def main(targets: tuple[str, ...], jobs: int | None, dry_run: bool, force: bool, action: str | None) -> None:
    """Bring TARGETS, or the whole project, up to date. The jobs run side by side: here, or on Slurm.

    A target is a stage such as rl@dynamic, a job such as rl@dynamic-0, or a kind of job such as rl.
    """
    if action and (dry_run or force):
        option = "--dry-run" if dry_run else "--force"
        raise click.UsageError(f"{option} does not go with --{action}")
    if force and not targets:
        raise click.UsageError("--force needs the stages or jobs to run again, such as rl@dynamic")
    params = load_params()
    if action == "status":
        click.echo(commands.overview(params))
        return
    with commands.launcher_lock():  # no second `guesswhat run` may work on this project meanwhile
        if action == "cancel":
            click.echo(commands.cancel())
            return
        _check_or_exit()
        if action == "fetch":
            commands.fetch(params)
            click.echo("The data and the weights are here")
            return
        had_work = commands.run(params, targets, jobs, force, dry_run)  # false if all was up to date
    _print_outcome(params, targets, had_work, dry_run)


def _check_or_exit() -> None:
    """Run the stage `check`, which validates params.yaml, and exit if it fails.

    The check may import the user's code and initialise CUDA. A subprocess keeps both out of this process.
    """
    check = subprocess.run([sys.executable, "-m", "stages.check"])
    if check.returncode != 0:
        sys.exit(1)  # the check has printed what is wrong


def _print_outcome(params: Params, targets: tuple[str, ...], had_work: bool, dry_run: bool) -> None:
    """Say that the targets are up to date, and print the table of results if they include the report."""
    if dry_run and had_work:
        click.echo("Nothing was run")
        return
    names = ", ".join(targets) or "All"
    click.echo(f"{names}: up to date" if had_work else f"{names}: up to date, nothing to do")
    includes_report = not targets or "report" in targets
    if includes_report and not dry_run:
        click.echo(f"\n{closing_lines(params)}")


if __name__ == "__main__":
    main()
