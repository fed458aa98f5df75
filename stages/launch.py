"""What `guesswhat run` runs. DVC takes one stage after another; this runs the jobs of all side by side."""

import subprocess
import sys

import click

from guesswhat.config.params import load_params
from guesswhat.jobs import commands
from guesswhat.jobs.stage import Stage
from guesswhat.report.terminal import closing_lines


@click.command(cls=Stage)
@click.argument("targets", nargs=-1)
@click.option("--jobs", type=click.IntRange(1), help="Jobs at once, in the place of launch.jobs.")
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
        raise click.UsageError(f"--{'dry-run' if dry_run else 'force'} does not go with --{action}")
    if force and not targets:
        raise click.UsageError("--force needs the stages or jobs to run again, such as rl@dynamic")
    params = load_params()
    if action == "status":
        return click.echo(commands.overview(params))
    with commands.only_launcher():
        if action == "cancel":
            return click.echo(commands.cancel())
        # In a process of its own, since it may import the plug-ins and touch the GPU.
        if subprocess.run([sys.executable, "-m", "stages.check"]).returncode:
            sys.exit(1)  # it has said why
        if action == "fetch":
            commands.fetch(params)
            return click.echo("The data and the weights are here")
        was_due = commands.run(params, targets, jobs, force, dry_run)
    if dry_run and was_due:
        return click.echo("Nothing was run")
    click.echo(f"{', '.join(targets) or 'All'}: up to date{'' if was_due else ', nothing to do'}")
    if not dry_run and (not targets or "report" in targets):
        click.echo(f"\n{closing_lines(params)}")


if __name__ == "__main__":
    main()
